"""The separate environments in which Stable-Baselines3, SBX, TorchRL, mctx and RLlib live."""

import argparse
import subprocess
import sys

from benchmarks import PEERS, ROOT


def peer_parser(description: str | None, rounds: int = 0) -> argparse.ArgumentParser:
    """The command line of a benchmark with peers. One that takes turns has so many `rounds`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peer-python", help="an interpreter that has the peers")
    if rounds:
        parser.add_argument("--rounds", type=int, default=rounds, help="blocks timed per library")
    return parser


def peer_python(given: str | None, name: str = "peers") -> str:
    """The peers' interpreter: the one given, or that of `.venv-NAME`, made on first use."""
    if given:
        return given
    home = ROOT / f".venv-{name}"
    python, stamp = str(home / "bin" / "python"), home / "installed.txt"
    wanted = PEERS / f"requirements-{name}.txt"
    if not stamp.exists() or stamp.read_text() != wanted.read_text():
        print(f"Installing the peers into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        stamp.write_text(wanted.read_text())
    return python

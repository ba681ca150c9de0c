"""The separate environment in which Stable-Baselines3, SBX, TorchRL and mctx live."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def peer_python(given: str | None) -> str:
    """The peers' interpreter: the one given, or that of `.venv-peers`, made on first use."""
    if given:
        return given
    home = HERE.parent / ".venv-peers"
    python, stamp = str(home / "bin" / "python"), home / "installed.txt"
    wanted = HERE / "requirements-peers.txt"
    if not stamp.exists() or stamp.read_text() != wanted.read_text():
        print(f"Installing the peers into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        stamp.write_text(wanted.read_text())
    return python

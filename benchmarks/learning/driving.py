"""CarRacing-v3 from pixels in a fixed time: DDPG as it comes, beside Stable-Baselines3.

Each policy is scored on the same 100 tracks, which no run has trained on. Runs are kept under
--dir; delete that folder to measure anew.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import PEERS
from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from tfddpg.core.seeding import episode_seed

ENV, TRACKS = "CarRacing-v3", 100
TOOL = [sys.executable, "-m", "tfddpg"]


def peak_gigabytes(commands: list[list]) -> list[float]:
    """Run the commands side by side, and give the most memory that each took."""
    processes = [subprocess.Popen(list(map(str, c)), stdout=sys.stderr) for c in commands]
    ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in ends):
        sys.exit("A run failed, as said above.")
    return [usage.ru_maxrss * 1024 / 1e9 for _, _, usage in ends]


def ours(seeds: list[int], minutes: float, home: Path) -> None:
    """Train these seeds at once, and write each one's result beside its folder."""
    folders = {seed: home / f"ddpg-seed{seed}" for seed in seeds}
    threads = ["--set", "threads=1"] * (len(seeds) > 1)
    train = [*TOOL, "train", "ddpg", "--env", ENV, "--minutes", minutes, *threads]
    peaks = peak_gigabytes([[*train, "--seed", s, "--dir", f] for s, f in folders.items()])
    score = [*TOOL, "eval", "--json", "--episodes", str(TRACKS)]
    scorings = [subprocess.Popen([*score, f], stdout=subprocess.PIPE) for f in folders.values()]
    for folder, peak, scoring in zip(folders.values(), peaks, scorings, strict=True):
        result = json.loads(scoring.communicate()[0]) | {"gigabytes": peak}
        folder.with_suffix(".json").write_text(json.dumps(result))


def theirs(python: str, minutes: float, file: Path) -> None:
    """One seed of Stable-Baselines3, with the wrappers and settings of our preset."""
    settings = subprocess.check_output([*TOOL, "config", "ddpg", "--env", ENV], text=True)
    lines = (line.partition(": ") for line in settings.splitlines() if line[:1] not in ("", "#"))
    task = {
        "settings": {name: json.loads(value) for name, _, value in lines},
        "tracks": [episode_seed(0, "test", 0, episode) for episode in range(TRACKS)],
        "minutes": minutes,
        "file": str(file),
    }
    worker = PEERS / "driving_worker.py"
    (peak,) = peak_gigabytes([[python, worker, json.dumps(task)]])
    file.write_text(json.dumps(json.loads(file.read_text()) | {"gigabytes": peak}))


def main() -> None:
    """Measure what is missing, and print the table."""
    parser = peer_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=45)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--at-once", action="store_true", help="let the seeds share the cores")
    parser.add_argument("--no-peer", action="store_true", help="leave Stable-Baselines3 out")
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark/driving"))
    options = parser.parse_args()
    home = options.dir
    home.mkdir(parents=True, exist_ok=True)
    missing = [s for s in options.seeds if not (home / f"ddpg-seed{s}.json").exists()]
    for seeds in [missing] if options.at_once else [[seed] for seed in missing]:
        ours(seeds, options.minutes, home)
    if not options.no_peer and not (home / "sb3-seed0.json").exists():
        theirs(peer_python(options.peer_python), options.minutes, home / "sb3-seed0.json")

    results = {file.stem: json.loads(file.read_text()) for file in sorted(home.glob("*.json"))}
    for name, own in results.items():
        row = {"run": name, "steps": f"{own['time_step']:,}", "return": round(own["mean_return"])}
        row["deviation over tracks"] = round(own["std_return"])
        report("driving", row | {"peak GB": f"{own['gigabytes']:.1f}"})


if __name__ == "__main__":
    main()

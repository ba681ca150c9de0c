"""Trains entries of RL Zoo's files with tfddpg and with the Zoo itself, and prints the returns.

Both are scored by their last policy, on the same test episodes. Results are kept under --dir.
"""

import argparse
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.seeds import SEEDS, each_seed, spread
from benchmarks.learning.versus_tasks import EPISODES

ENTRIES = {"ppo": "Pendulum-v1", "dqn": "CartPole-v1", "a2c": "CartPole-v1"}


def score_the_zoos(algorithm: str, folder: Path) -> float:
    """In the peers' interpreter."""
    from rl_zoo3 import ALGOS

    from benchmarks.peers.versus_worker import score

    model = ALGOS[algorithm].load(max(folder.glob(f"*/*/{ENTRIES[algorithm]}.zip")))
    return score(lambda seen: model.predict(seen, deterministic=True)[0], ENTRIES[algorithm])


def peer(python: str, file: Path, seed: int, home: Path) -> float:
    """The Zoo's own training script, on one thread."""
    algorithm, folder = file.stem, home / f"zoo-{file.stem}-sb3-seed{seed}"
    if not (result := folder.with_suffix(".txt")).exists():
        train = f"-m rl_zoo3.train --algo {algorithm} --env {ENTRIES[algorithm]} --seed {seed} "
        train += "--eval-freq -1 --verbose 0 --num-threads 1 --device cpu"
        places = "--conf-file", file, "--log-folder", folder
        subprocess.run([python, *train.split(), *places], check=True, stdout=sys.stderr)
        result.write_bytes(
            subprocess.check_output([python, __file__, folder, "--score", algorithm])
        )
    return float(result.read_text().split()[-1])


def main() -> None:
    """Run what is missing."""
    parser = peer_parser(__doc__)
    parser.add_argument("zoo", type=Path, help="the folder of RL Zoo's .yml files")
    parser.add_argument("--algorithms", nargs="+", choices=list(ENTRIES), default=list(ENTRIES))
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many, from 0")
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    parser.add_argument("--score", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.score:
        print(score_the_zoos(options.score, options.zoo))
        return
    files = {x: options.zoo / f"{x}.yml" for x in options.algorithms}
    python, seeds = peer_python(options.peer_python), range(options.seeds)
    commands = {x: f"{x} --env {ENTRIES[x]} --config {shlex.quote(str(files[x]))}" for x in files}
    tasks = {
        f"zoo-{x}": (f"{commands[x]} --eval-every 0", [f"--episodes {EPISODES}"]) for x in files
    }
    ours = each_seed(tasks, options.dir, dict.fromkeys(tasks, options.seeds))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        theirs = {
            name: [pool.submit(peer, python, file, seed, options.dir) for seed in seeds]
            for name, file in files.items()
        }
    for name in files:
        row = {
            "entry": f"{ENTRIES[name]} in `{name}.yml`",
            "tfddpg": spread([score["mean_return"] for (score,) in ours[f"zoo-{name}"]]),
            "RL Zoo": spread([job.result() for job in theirs[name]]),
        }
        report("zoo_returns", row)


if __name__ == "__main__":
    main()

"""Steps per second of teams beside TorchRL's, and the time per update by team size.

It measures as `speed.py` does. Run nothing else meanwhile.
"""

import tempfile
import time
from itertools import pairwise, product
from statistics import median

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import contest
from benchmarks.speed.team_speed_rows import ROWS, WIDTHS

SIZES = 3, 10, 30


def measure(name: str, rounds: int, python: str) -> None:
    """Report a row."""
    ours, best = contest(
        ("team_speed_worker.py", name, ROWS[name].block), "torchrl", rounds, python
    )
    shares = [f"{median(w.inside):.0%}" if any(w.inside) else "-" for w in (ours, best)]
    row = {"row": name, "tfddpg": ours, "TorchRL": best.with_cores, "ratio": ours.over(best)}
    report("team_speed", row | {"time inside the task": " / ".join(shares)})


def update_milliseconds(algorithm: str, agents: int, shared: bool) -> float:
    """The median time of an iteration of 20 updates on 256 steps each, divided by 20."""
    import tfddpg

    rhythm = {"num_envs": 4, "train_freq": 1, "gradient_steps": 20, "learning_starts": 0}
    if algorithm == "mappo":
        rhythm = {"num_envs": 16, "n_steps": 16, "n_epochs": 20}
    config = {"env_kwargs": {"N": agents}, "share_policy": shared, "net_arch": WIDTHS}
    config |= {"batch_size": 256, "eval_every": 0, "preset": "none", "progress": False}
    clocks: list[float] = []

    def note(_: object) -> bool:
        clocks.append(time.perf_counter())
        return len(clocks) < 6

    with tempfile.TemporaryDirectory() as folder:
        options = {"steps": 5_000, "dir": folder, "config": config | rhythm, "callback": note}
        tfddpg.train(algorithm, "TFSpread-v0", **options)
    return 1000 * median(b - a for a, b in pairwise(clocks)) / 20


def main() -> None:
    """Measure the rows that were asked for."""
    parser = peer_parser(__doc__, rounds=5)
    parser.add_argument(
        "rows", nargs="*", help=f"prefixes of: {', '.join(ROWS)}, sizes (default: all)"
    )
    options = parser.parse_args()
    wanted = tuple(options.rows) or ""
    if rows := [row for row in ROWS if row.startswith(wanted)]:
        python = peer_python(options.peer_python)
        for row in rows:
            measure(row, options.rounds, python)
    if "sizes".startswith(wanted):
        for algorithm, shared in product(("maddpg", "mappo"), (False, True)):
            times = {
                f"{n} agents": f"{update_milliseconds(algorithm, n, shared):.1f}" for n in SIZES
            }
            name = f"{algorithm}, {'shared' if shared else 'separate'}"
            report("team_updates", {"ms per update": name} | times)


if __name__ == "__main__":
    main()

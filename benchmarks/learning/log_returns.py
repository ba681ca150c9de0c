"""Learning Hopper-v5 from the log of a middling policy: offline, and as a start for SAC.

The policy, its log and each result are kept under --dir, so an interrupted benchmark goes on.
"""

import argparse
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tfddpg
from benchmarks.harness.results import report
from benchmarks.harness.seeds import SEEDS, spread

ENV, MIDDLING, GOAL = "Hopper-v5", (1_100, 1_800), (2_500, math.inf)
#: The middling policy is SAC's at its first evaluation within `MIDDLING`, on a seed of its own.
POLICY_SEED, LOGGED_EPISODES, NOISE = 50, 300, 0.1
ONLINE = {"preset": "fast", "eval_every": 4_000, "eval_episodes": 5, "progress": False}
#: For steps that are dear. SAC gets these both with and without the log.
THRIFTY = {"gradient_steps": 16, "gamma": 0.997, "n_steps": 5, "tau": 0.05, "eval_every": 2_000}
THRIFTY |= {"normalize_observations": True, "steps": 40_000}
UPDATES, TEST_EPISODES = 20_000, 30


def sac_until(
    scores: tuple[float, float], folder: Path, seed: int, log: Path | None = None, **settings: Any
) -> Any:
    """The agent at its first evaluation within that range, or after all of its steps."""

    def short_of_it(progress: Any) -> bool:
        return not (
            progress.evaluation and scores[0] <= progress.evaluation.mean_return <= scores[1]
        )

    options = {"callback": short_of_it, "dataset": log, "overwrite": True}
    return tfddpg.train("sac", ENV, seed=seed, dir=folder, config=ONLINE | settings, **options)


def offline(algorithm: str, folder: Path, seed: int, log: Path) -> float:
    """The last policy's return. The environment has no part in training it."""
    steps = UPDATES if algorithm == "td3bc" else UPDATES // 2
    agent = tfddpg.train(algorithm, dataset=log, steps=steps, seed=seed, dir=folder)
    return tfddpg.evaluate(agent, ENV, episodes=TEST_EPISODES).mean_return


def kept(folder: Path, measure: Callable[..., float], *arguments: Any) -> float:
    """The result of `measure(folder, *arguments)`, which is worked out once."""
    if not (file := folder.with_suffix(".json")).exists():
        file.write_text(json.dumps(measure(folder, *arguments)))
    return json.loads(file.read_text())


def make_log(folder: Path, log: Path) -> float:
    """Gives the return of the policy that was logged, without its noise."""
    policy = sac_until(MIDDLING, folder, POLICY_SEED)
    returns, lengths = tfddpg.record(policy, log, episodes=LOGGED_EPISODES, noise=NOISE)
    print(f"The log has {sum(lengths):,} steps, and a return of {sum(returns) / len(returns):.0f}.")
    return tfddpg.evaluate(policy, episodes=TEST_EPISODES).mean_return


def main() -> None:
    """Run what is missing, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    parser.add_argument("rows", nargs="*", help="prefixes of the rows to run (default: all)")
    options = parser.parse_args()
    options.dir.mkdir(exist_ok=True)
    log = options.dir / "hopper-log"
    print(f"The policy's return is {kept(options.dir / 'hopper-policy', make_log, log):.0f}.")
    online = f"steps to a return of {GOAL[0]:,}"
    rows = {
        "bc": (f"return after {UPDATES // 2:,} updates", lambda *run: offline("bc", *run, log)),
        "td3bc": (f"return after {UPDATES:,} updates", lambda *run: offline("td3bc", *run, log)),
        "sac-with-log": (online, lambda *run: sac_until(GOAL, *run, log, **THRIFTY).time_step),
        "sac-alone": (online, lambda *run: sac_until(GOAL, *run, **THRIFTY).time_step),
    }
    for name, (what, measure) in rows.items():
        if name.startswith(tuple(options.rows) or ""):
            found = [kept(options.dir / f"hopper-{name}-{s}", measure, s) for s in range(SEEDS)]
            report("logs", {"run": name, "measure": what, "result": spread(found, ",.0f")})


if __name__ == "__main__":
    main()

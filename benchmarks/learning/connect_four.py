"""Strength against time at Connect Four: mistakes in solved positions, and games against minimax.

It needs `pip install bitbully`, and the folder of Pascal Pons's sets. Each run has one core.
Runs and results are kept under --dir, so an interrupted benchmark goes on.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import tfddpg
from benchmarks.harness.results import report
from benchmarks.harness.seeds import each_seed, spread
from benchmarks.tasks.solved_positions import (
    SETS,
    Moves,
    harder_middle_games,
    mistakes,
    outcome,
    read,
)

ENV, GAMES, OPENING = "TFConnectFour-v0", 200, 4
DEPTHS = {"alphazero": (4, 6), "muzero": (2, 4)}
STEPS = {"alphazero": 4_000_000, "muzero": 2_500_000}
#: The checkpoints that are scored, in eighths of a run.
EIGHTHS = 1, 4, 8


def match(run: Path, depth: int) -> dict[str, float]:
    """The share of all games won, and of those whose opening was not lost by force."""
    result = tfddpg.evaluate(run, episodes=GAMES, opponent=f"minimax:{depth}", openings=OPENING)
    # Side 0 is to move after an even opening.
    fair = [g for g in result.games if outcome(tuple(g.moves[:OPENING])) * (1 - 2 * g.side) >= 0]
    return {
        "% won of all games": sum(g.result == 1 for g in result.games) / GAMES,
        "of those not lost by force": sum(g.result == 1 for g in fair) / len(fair),
    }


@cache
def positions(folder: Path) -> dict[str, list[Moves]]:
    """By the name of their set."""
    sets = {name: read(folder / file) for file, name in SETS.items()}
    return sets | {"middle game, medium": harder_middle_games()}


def scores(run: Path, algorithm: str, folder: Path) -> dict:
    """The `mistakes` at each of the `EIGHTHS`, and the last policy's `wins`."""
    file = run / "strength.json"
    if not file.exists():
        steps = [int(path.name.rpartition("-")[2]) for path in run.glob(f"{algorithm}-*")]
        chosen = [min(steps, key=lambda step: abs(step - max(steps) * n / 8)) for n in EIGHTHS]
        agents, sets = (tfddpg.load(run, step) for step in chosen), positions(folder).items()
        rates = [{name: mistakes(agent, own) for name, own in sets} for agent in agents]
        wins = {f"minimax:{depth}": match(run, depth) for depth in DEPTHS[algorithm]}
        file.write_text(json.dumps({"steps": chosen, "mistakes": rates, "wins": wins}))
    return json.loads(file.read_text())


def measure(algorithm: str, folder: Path, home: Path, seeds: int) -> None:
    """Train, score, and print two tables."""
    every = STEPS[algorithm] // 8
    saving = f"--set checkpoint_every={every} --set checkpoint_minutes=999 --set keep_checkpoints=9"
    task = f"{algorithm} --env {ENV} --steps {STEPS[algorithm]} {saving}", ["--opponent random"]
    trained = each_seed({algorithm: task}, home, {algorithm: seeds})[algorithm]
    minutes = max(score["minutes"] for (score,) in trained)
    found = [scores(home / f"{algorithm}-seed{seed}", algorithm, folder) for seed in range(seeds)]

    def percentages(seeds: list[dict[str, float]]) -> dict[str, str]:
        return {name: spread([100 * own[name] for own in seeds], ".1f") for name in seeds[0]}

    for place, eighths in enumerate(EIGHTHS):
        row = {"algorithm": algorithm, "steps": f"{found[0]['steps'][place]:,}"}
        row["minutes"] = f"{minutes * eighths / 8:.1f}"
        report("connect_four", row | percentages([x["mistakes"][place] for x in found]), keys=2)
    for opponent in found[0]["wins"]:
        row = {"algorithm": algorithm, "opponent": f"`{opponent}`"}
        wins = percentages([x["wins"][opponent] for x in found])
        report("connect_four_games", row | wins, keys=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("positions", type=Path, help="the folder with Test_L3_R1 and the others")
    parser.add_argument("--algorithm", choices=list(DEPTHS), default="alphazero")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    options = parser.parse_args()
    measure(options.algorithm, options.positions, options.dir, options.seeds)

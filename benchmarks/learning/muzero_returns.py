"""`returns.py` for MuZero. A game is learnt in TensorFlow, and scored on PettingZoo's own.

Each result is kept under --dir, so an interrupted benchmark goes on; delete it to measure anew.
"""

from benchmarks.harness.results import report
from benchmarks.harness.seeds import as_asked, games, spread

_CARTPOLE = "--episodes 100"
_TIC = "--env classic/tictactoe-v3 --episodes 200 --opponent"

#: The arguments of `tfddpg train`, and those of each `tfddpg eval` that scores it.
TASKS = {
    "cartpole": ("muzero", [_CARTPOLE]),
    "cartpole-naive": (
        "muzero --set search=naive --set reanalyse=0",
        [_CARTPOLE],
    ),
    "tictactoe": ("muzero --env TFTicTacToe-v0", [f"{_TIC} minimax", f"{_TIC} random"]),
}


def main() -> None:
    """Run the tasks that were asked for."""
    for name, seeds in as_asked(TASKS, __doc__).items():
        for scores in zip(*seeds, strict=True):
            row = {
                "`tfddpg train`": f"`{TASKS[name][0]}`",
                "opponent": scores[0].get("opponent", ""),
                "steps": f"{scores[0]['time_step']:,}",
                "minutes": f"{max(score['minutes'] for score in scores):.1f}",
                "return": spread([score["mean_return"] for score in scores]),
                "wins-draws-losses by seed": games(scores),
            }
            report("muzero", row, keys=2)


if __name__ == "__main__":
    main()

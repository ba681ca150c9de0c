"""`returns.py` for MuZero. A game is learnt in TensorFlow, and scored on PettingZoo's own.

Each result is kept under --dir, so an interrupted benchmark goes on; delete it to measure anew.
"""

from benchmarks.harness.seeds import as_asked, spread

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
    results = as_asked(TASKS, __doc__)
    print("| `tfddpg train` | steps | minutes | opponent | return | wins-draws-losses by seed |")
    print("|-|-|-|-|-|-|")
    for name, seeds in results.items():
        for scores in zip(*seeds, strict=True):
            games = [f"{s['wins']}-{s['draws']}-{s['losses']}" for s in scores if "wins" in s]
            cells = [
                f"`{TASKS[name][0]}`",
                f"{scores[0]['time_step']:,}",
                f"{max(score['minutes'] for score in scores):.1f}",
                scores[0].get("opponent", ""),
                spread([score["mean_return"] for score in scores]),
                ", ".join(games),
            ]
            print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()

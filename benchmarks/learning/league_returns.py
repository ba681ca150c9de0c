"""`returns.py` for self-play: games won on the battlefield, and exploitability in small games.

Each result is kept under --dir, so an interrupted benchmark goes on; delete it to measure anew.
"""

from benchmarks.harness.seeds import as_asked, spread

_GAMES = "--episodes 400 --opponent"
_WHOLE = "--set max_episode_steps=500"  # the preset trains on shorter games
_EARLY = "step-507904"  # the first snapshot that has learnt
_PLAIN = "--set pool_size=0"

#: The arguments of `tfddpg train`, and those of each `tfddpg eval` that scores it.
TASKS = {
    "symmetric": ("selfplay", [f"{_WHOLE} {_GAMES} random", f"{_WHOLE} {_GAMES} scripted"]),
    "asymmetric": (
        "selfplay --env BattlefieldAsym-v0",
        [
            *(f"{_GAMES} {opponent}" for opponent in ("step-0", _EARLY, "scripted")),
            f"--policy {_EARLY} {_GAMES} {_EARLY}",
        ],
    ),
    "rock-paper-scissors": ("selfplay --env RockPaperScissors-v0", [""]),
    "rock-paper-scissors-plain": (f"selfplay --env RockPaperScissors-v0 {_PLAIN}", [""]),
    "kuhn": ("selfplay --env KuhnPoker-v0", [""]),
}


def _counts(games: dict[str, int]) -> str:
    return f"{games['wins']}-{games['draws']}-{games['losses']}"


def main() -> None:
    """Run the tasks that were asked for."""
    results = as_asked(TASKS, __doc__)
    for name, seeds in results.items():
        training, scorings = TASKS[name]
        minutes = max(own[0]["minutes"] for own in seeds)
        print(f"{training}: {seeds[0][0]['time_step']:,} steps, {minutes:.1f} minutes")
        for scoring, scores in zip(scorings, zip(*seeds, strict=True), strict=True):
            for member in scores[0].get("exploitability", ()):
                values = [score["exploitability"][member] for score in scores]
                print(f"  exploitability of {member}: {spread(values)}")
            if scoring:
                print(f"  {scoring}: {', '.join(map(_counts, scores))}")
                for side in scores[0]["by_seat"]:
                    own = [_counts(score["by_seat"][side]) for score in scores]
                    print(f"    as {side}: {', '.join(own)}")


if __name__ == "__main__":
    main()

"""`returns.py` for self-play: games won on the battlefield, and exploitability in small games.

Each result is kept under --dir, so an interrupted benchmark goes on; delete it to measure anew.
"""

from benchmarks.harness.results import report
from benchmarks.harness.seeds import as_asked, games, spread

_GAMES = "--episodes 400 --opponent"
_WHOLE = "--set max_episode_steps=500"  # the preset trains on shorter games
_EARLY = "step-507904"  # the first snapshot that has learnt
_SYMMETRIC = "random", "scripted"
#: The policy and the opponent of each match on the asymmetric field, and its options.
_ASYMMETRIC = {
    ("last", "untrained"): f"{_GAMES} step-0",
    ("last", "early"): f"{_GAMES} {_EARLY}",
    ("early", "early"): f"--policy {_EARLY} {_GAMES} {_EARLY}",
    ("last", "scripted"): f"{_GAMES} scripted",
}

#: The arguments of `tfddpg train`, and those of each `tfddpg eval` that scores it.
TASKS = {
    "symmetric": ("selfplay", [f"{_WHOLE} {_GAMES} {opponent}" for opponent in _SYMMETRIC]),
    "asymmetric": ("selfplay --env BattlefieldAsym-v0", list(_ASYMMETRIC.values())),
    "rock-paper-scissors": ("selfplay --env RockPaperScissors-v0", [""]),
    "kuhn": ("selfplay --env KuhnPoker-v0", [""]),
}


def main() -> None:
    """Run the tasks that were asked for."""
    for name, seeds in as_asked(TASKS, __doc__).items():
        matches = list(zip(*seeds, strict=True))
        if name == "symmetric":
            for opponent, scores in zip(_SYMMETRIC, matches, strict=True):
                row = {"opponent": opponent, "wins-draws-losses by seed": games(scores)}
                report("battlefield", row)
        elif name == "asymmetric":
            for (policy, opponent), scores in zip(_ASYMMETRIC, matches, strict=True):
                row = {"policy": policy, "opponent": opponent}
                for place, side in enumerate(["as attackers", "as defenders"]):
                    seats = [list(score["by_seat"].values())[place] for score in scores]
                    row[side] = ", ".join(str(seat["wins"]) for seat in seats)
                report("battlefield_sides", row, keys=2)
        else:
            row = {"`tfddpg train selfplay`": f"`{TASKS[name][0].removeprefix('selfplay ')}`"}
            for place, member in enumerate(["`learner-0`", "`mixture`", "`average`"]):
                values = [list(score["exploitability"].values())[place] for score in matches[0]]
                row[member] = spread(values)
            report("exploitability", row)


if __name__ == "__main__":
    main()

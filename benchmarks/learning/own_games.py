"""Games with no preset, after five minutes on one core: two in Python, and OpenSpiel's Pig.

None of them had a part in choosing the defaults. Runs and results are kept under --dir.
"""

from benchmarks import ROOT
from benchmarks.harness.results import report
from benchmarks.harness.seeds import as_asked, spread

GAMES = {
    "boxes": f"{ROOT}/examples/dots_and_boxes.py:DotsAndBoxes",
    "breakthrough": f"{ROOT}/benchmarks/tasks/breakthrough.py:Breakthrough",
}
MATCH = "--episodes 200 --openings 2 --opponent"
#: By algorithm, the ways in which it plays. The second is `predict` without `game=`.
WAYS = {"alphazero": ("", "--set eval_simulations=0"), "muzero": ("",)}
TASKS = {
    f"{algorithm}-{name}": (
        f"{algorithm} --env '{game}' --minutes 5",
        [f"--env '{game}' {MATCH} minimax:2 {way}" for way in ways],
    )
    for name, game in GAMES.items()
    for algorithm, ways in WAYS.items()
}
#: It has as many simulations as its opponent. Played to 100, a game would take that too long.
TASKS["alphazero-pig"] = (
    "alphazero --env openspiel/pig --set env_kwargs.winscore=20 --minutes 2",
    [f"{MATCH} mcts:64 --set eval_simulations=64"],
)

if __name__ == "__main__":
    for name, seeds in as_asked(TASKS, __doc__).items():
        won = [spread([x["wins"] / 2 for x in own], ".1f") for own in zip(*seeds, strict=True)]
        row = {
            "run": name,
            "opponent": f"`{seeds[0][0]['opponent']}`",
            "steps": f"{seeds[0][0]['time_step']:,}",
            "% won with a search": won[0],
            "by the network alone": "".join(won[1:]),
        }
        report("own_games", row)

"""How exploitable self-play is after ten minutes on one core, in OpenSpiel's games.

It needs the extra openspiel. Runs are kept under --dir. Run nothing else meanwhile.
"""

from statistics import median

import pyspiel

from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread, timed_options
from tfddpg.envs.integrations.openspiel_tree import in_turns

GAMES = {
    "kuhn": "kuhn_poker",
    "leduc": "leduc_poker",
    "liars_dice": "liars_dice",
    "goofspiel": "goofspiel(num_cards=5,imp_info=True,points_order=descending)",
    "dark_hex": "dark_hex(num_rows=3,num_cols=2)",
    "oshi_zumo": "oshi_zumo(coins=8,size=2,min_bid=1)",
}


def of_uniform_play(name: str) -> float:
    """Its exploitability."""
    game = in_turns(pyspiel.load_game(name))
    return pyspiel.nash_conv(game, pyspiel.UniformRandomPolicy(game)) / 2


if __name__ == "__main__":
    given = timed_options(__doc__, GAMES)
    common = f"--eval-every 0 --minutes {10 * given.minute}"
    jobs = {x: (f"selfplay --env 'openspiel/{GAMES[x]}' {common}", [""]) for x in given.tasks}
    for name, runs in each_seed(jobs, given.dir, dict.fromkeys(jobs, given.seeds), FRESH).items():
        row = {
            "game": f"`{GAMES[name]}`",
            "steps": f"{median(x['time_step'] for (x,) in runs):,.0f}",
        }
        row["exploitability"] = spread([x["exploitability"]["learner-0"] for (x,) in runs])
        report("equilibria", row | {"uniform play": f"{of_uniform_play(GAMES[name]):.3g}"})

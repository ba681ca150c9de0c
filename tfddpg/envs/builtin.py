"""The built-in tasks. Importing this registers them with Gymnasium and PettingZoo."""

from typing import NamedTuple

import gymnasium as gym
import pettingzoo


class Task(NamedTuple):
    """A built-in task."""

    entry_point: str
    max_episode_steps: int
    summary: str


TASKS = {
    "PixelReach-v0": Task(
        "tfddpg.envs.tasks.pixel_reach:PixelReach",
        20,
        "centre a camera on a disc, from 84x84x4 pixels",
    ),
    "Battery-v0": Task("tfddpg.envs.tasks.battery:Battery", 24, "run a home battery for a day"),
    "BlindCartPole-v0": Task(
        "tfddpg.envs.tasks.blind_cartpole:BlindCartPole", 500, "CartPole with its velocities hidden"
    ),
    "TFCartPole-v0": Task("tfddpg.envs.tasks.control:cart_pole", 500, "CartPole-v1, in TensorFlow"),
    "TFPendulum-v0": Task("tfddpg.envs.tasks.control:pendulum", 200, "Pendulum-v1, in TensorFlow"),
}

for _name, _task in TASKS.items():
    gym.register(_name, _task.entry_point, max_episode_steps=_task.max_episode_steps)

#: Entry points and summaries of the tasks for several agents. Each has its own time limit.
TEAM_TASKS = {
    "TFSpread-v0": (
        "tfddpg.envs.tasks.spread:parallel_env",
        "mpe2's simple_spread_v4, in TensorFlow",
    ),
    "Rally-v0": (
        "tfddpg.envs.tasks.rally:parallel_env",
        "two rackets keep a ball in play over a net",
    ),
    "Households-v0": (
        "tfddpg.envs.tasks.households:Households",
        "home batteries behind one grid limit",
    ),
    "BattlefieldSym-v0": (
        "tfddpg.envs.tasks.battlefield.env:symmetric_env",
        "three units against three",
    ),
    "BattlefieldAsym-v0": (
        "tfddpg.envs.tasks.battlefield.env:asymmetric_env",
        "four attack a line that three hold",
    ),
    "RockPaperScissors-v0": (
        "tfddpg.envs.tasks.matrix_games:rock_paper_scissors",
        "with unequal payoffs",
    ),
    "MatchingPennies-v0": (
        "tfddpg.envs.tasks.matrix_games:matching_pennies",
        "one wants a match, one does not",
    ),
}

for _name, (_entry_point, _) in TEAM_TASKS.items():
    pettingzoo.register("parallel", _name, _entry_point)

#: The same for turn-based games.
GAMES = {
    "TFTicTacToe-v0": (
        "tfddpg.envs.tasks.boards.games:tic_tac_toe",
        "classic/tictactoe-v3, in TensorFlow",
    ),
    "TFConnectFour-v0": (
        "tfddpg.envs.tasks.boards.games:connect_four",
        "classic/connect_four-v3, likewise",
    ),
    "KuhnPoker-v0": ("tfddpg.envs.tasks.kuhn:env", "poker with three cards"),
}

for _name, (_entry_point, _) in GAMES.items():
    pettingzoo.register("aec", _name, _entry_point)

"""The tasks of the learning suite. Others wrote them all, and the two halves are never mixed.

Settings may be chosen on the first half alone. It holds every task that has had a part in that.
"""

from typing import NamedTuple


class Task(NamedTuple):
    """An environment, and the return that counts as a score of 1.

    Attributes:
        discrete: Whether its action is a choice.
        options: Further arguments of `tfddpg train`, which are part of the task.
    """

    env: str
    good: float
    discrete: bool = False
    options: str = ""


def _control(name: str, good: float) -> Task:
    """`good` is the best published mean at 500,000 steps, with actions held for two."""
    return Task(f"dm_control/{name}-v0", good, options="--set action_repeat=2")


def _own(name: str, good: float, *, discrete: bool = False) -> Task:
    return Task(f"benchmarks.tasks.outside:{name}", good, discrete)


def _of_memory(name: str) -> Task:
    return _own(name, 1, discrete=True)._replace(options="--set recurrent=true")


#: For HalfCheetah, Hopper and Walker2d, `good` is the best published mean at 500,000 steps. For
#: Gymnasium's other tasks it is the registered threshold, and for Pendulum our -150. For MinAtar it
#: is that of its authors' DQN. In POPGym and with the motors, it is the most that can be had.
TO_CHOOSE_ON = {
    "cartpole-sparse": _control("cartpole-swingup_sparse", 846),
    "pendulum-swingup": _control("pendulum-swingup", 846),
    "walker-run": _control("walker-run", 837),
    "hopper-hop": _control("hopper-hop", 343),
    "halfcheetah": Task("HalfCheetah-v5", 13_191),
    "hopper": Task("Hopper-v5", 3_798),
    "walker2d": Task("Walker2d-v5", 6_744),
    "lander": Task("LunarLander-v3", 200, discrete=True),
    "pendulum": Task("Pendulum-v1", -150),
    "mountaincar": Task("MountainCarContinuous-v0", 90),
    "breakout": _own("breakout", 10, discrete=True),
    "blind-cartpole": _of_memory("position_only_cartpole"),
    "dc-motor": _own("dc_motor", 0),
}
TO_REPORT_ON = {
    "acrobot-swingup": _control("acrobot-swingup", 475),
    "finger-turn": _control("finger-turn_hard", 933),
    "quadruped-run": _control("quadruped-run", 940),
    "cheetah-run": _control("cheetah-run", 903),
    "cup-catch": _control("ball_in_cup-catch", 985),
    "swimmer": Task("Swimmer-v5", 360),
    "double-pendulum": Task("InvertedDoublePendulum-v5", 9_100),
    "reacher": Task("Reacher-v5", -3.75),
    "bipedal": Task("BipedalWalker-v3", 300),
    "asterix": _own("asterix", 17, discrete=True),
    "space-invaders": _own("space_invaders", 45, discrete=True),
    "repeat-previous": _of_memory("repeat_previous"),
    "synchronous-motor": _own("synchronous_motor", 0),
}

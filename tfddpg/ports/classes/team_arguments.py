"""The arguments of the ported `MADDPG`, in the library's terms."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from tfddpg.agents.learner import Batch
from tfddpg.agents.policy import BasePolicy
from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import GroupObservation, Observations
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.ops.actions import BoxActions
from tfddpg.ports.classes.arguments import (
    action_box,
    floats,
    numbers,
    options,
    picks,
    ported_config,
    require_whole,
)

GROUP = "group0"
PORTED = {
    "net_arch": (512, 256),
    "huber_delta": 1.0,
    "max_grad_norm": 0.5,
    "train_freq": 1,
    "learning_starts": 256,
}
_SAMPLE = "obs", "obs_full", "action", "reward", "next_obs", "next_obs_full", "done"


class TeamSizes:
    """`N` agents that each see `S` numbers and give `A`. The state is all their observations."""

    def __init__(
        self, seen: Any, size: Any, agents: Any, low: Any, high: Any, discrete: bool
    ) -> None:
        sizes = require_whole(state_size=seen, action_size=size, num_agents=agents)
        (self.seen, self.size, self.agents), self.discrete = sizes, discrete
        box = action_box(self.size, low, high, "MADDPG")
        if discrete and ((box.low != -1) | (box.high != 1)).any():
            raise InputError(
                "Discrete actions have no bounds. Leave action_low and action_high out."
            )
        self.box = BoxActions(box)
        action = options(self.size) if discrete else box
        players = tuple(f"agent_{i}" for i in range(self.agents))
        group = Group(GROUP, players, floats(self.seen), action)
        self.spec = EnvSpec((group,), floats(self.agents * self.seen), team=True)

    def __str__(self) -> str:
        return f"{self.agents}x{self.seen}-{self.size}"

    def config(self, settings: Mapping[str, Any]) -> MADDPGConfig:
        """The ported defaults with the user's `settings`."""
        config = ported_config(MADDPGConfig, PORTED, settings, ["lr_schedule"])
        if "noise_sigma" in settings:
            raise InputError("noise_sigma is for tfddpg.train. Here, pass noise= to each act().")
        return config

    def only(self, agent: Any, what: str) -> np.ndarray:
        """The [N] mask of one agent."""
        if not isinstance(agent, Integral) or not 0 <= int(agent) < self.agents:
            raise InputError(
                f"{what} should be from 0 to {self.agents - 1}, but is {brief(agent)}."
            )
        mask: np.ndarray = np.arange(self.agents) == agent
        return mask

    def each(self, value: Any, what: str) -> np.ndarray:
        """[N] numbers, from those or from one for all."""
        shape = () if np.isscalar(value) or getattr(value, "ndim", 1) == 0 else (self.agents,)
        return np.broadcast_to(numbers(value, shape, what), self.agents)

    def observations(self, value: Any, what: str, agent_axis: int) -> tuple[np.ndarray, bool]:
        """[B, N, S] observations, and whether they came with the axis `B`."""
        shape = _shape(value)
        if len(shape) in (2, 3) and (shape[agent_axis], shape[-1]) == (self.agents, self.seen):
            array = np.moveaxis(numbers(value, shape, what), agent_axis, -2)
            return array.reshape(-1, self.agents, self.seen), len(shape) == 3
        batched = "N, B" if agent_axis == 0 else "B, N"
        raise InputError(
            f"{what} should have shape [N, S] or [{batched}, S], with N={self.agents} agents and "
            f"S={self.seen}, but has {shape or brief(value)}."
        )

    def _rows(self, value: Any, size: int, width: int, what: str) -> np.ndarray:
        """[B, N, width], from that or from [B, N * width]."""
        flat = _shape(value) == (size, self.agents * width)
        array = numbers(value, _shape(value) if flat else (size, self.agents, width), what)
        return array.reshape(size, self.agents, width)

    def actions(self, value: Any, size: int) -> np.ndarray:
        """[B, N * A] as the networks have them. Discrete ones may come as the options' numbers."""
        if self.discrete and self.size > 1 and np.prod(_shape(value)) == size * self.agents:
            chosen = picks(self._rows(value, size, 1, "action"), self.size, value)
            value = chosen == np.arange(self.size)
        rows = self._rows(value, size, self.size, "action")
        return self.box.from_units(rows).reshape(size, -1)

    def batch(self, samples: Any, policy: BasePolicy, gamma: float) -> Batch:
        """The ported `samples`, checked."""
        if not isinstance(samples, tuple | list) or len(samples) != len(_SAMPLE):
            raise InputError(f"samples should be ({', '.join(_SAMPLE)}), but is {brief(samples)}.")
        named = dict(zip(_SAMPLE, samples, strict=True))
        size = len(self.observations(named["obs"], "obs", agent_axis=-2)[0])
        seen = {n: self._rows(x, size, self.seen, n) for n, x in named.items() if "obs" in n}
        reward, done = (numbers(named[n], (size, self.agents), n) for n in ("reward", "done"))
        ones = np.ones(size, np.float32)
        return Batch(
            team_inputs(policy, seen["obs"], seen["obs_full"], np.ones(done.shape, bool)),
            self.actions(named["action"], size),
            reward,
            np.float32(gamma) * ones,
            team_inputs(policy, seen["next_obs"], seen["next_obs_full"], done == 0),
            ones,
        )


def team_inputs(policy: BasePolicy, seen: Any, full: Any, present: np.ndarray) -> Arrays:
    """Network inputs from [B, N, S] observations and state, and [B, N] who takes part."""
    view = GroupObservation({"": seen}, present, present)
    return policy.observe(Observations({GROUP: view}, {"": full}), None)


def _shape(value: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(value))
    except ValueError:
        return ()

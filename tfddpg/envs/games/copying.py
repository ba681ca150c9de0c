"""Copying an environment in mid-game, quickly, and without the future of its dice."""

import copy
import random
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from pettingzoo.utils import wrappers

#: For each kind of generator: how a seed makes one, and how its state is read.
_GENERATORS: dict[type, tuple[Any, Any]] = {
    np.random.Generator: (np.random.default_rng, lambda rng: rng.bit_generator.state),
    np.random.RandomState: (np.random.RandomState, lambda rng: _mersenne(rng.get_state())),
    random.Random: (random.Random, random.Random.getstate),
}
#: They only police the caller, and a search makes nothing but legal moves.
_POLICING = (
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.TerminateIllegalWrapper,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
)


def _mersenne(state: Any) -> tuple[Any, ...]:
    return state[1][0], *state[2:]


def without_policing(env: Any) -> Any:
    """What is inside the outer wrappers that change nothing in legal play."""
    while type(env) in _POLICING:
        env = env.env
    return env


def _deep_copy(env: Any, memo: dict[int, Any]) -> Any:
    """An `EzPickle` would be made anew from its arguments, and so lose its game."""
    bare = getattr(env, "unwrapped", env)
    if isinstance(bare, EzPickle) and not hasattr(bare, "__deepcopy__"):
        memo[id(bare)] = twin = object.__new__(type(bare))
        vars(twin).update(copy.deepcopy(vars(bare), memo))
    return copy.deepcopy(env, memo)


def _is_fixed(part: Any) -> bool:
    parts = part.values() if isinstance(part, dict) and part else [part]
    return all(isinstance(each, gym.Space | EnvSpec) for each in parts)


class Copier:
    """Copies the descendants of one position. They share its spaces, and one set of dice."""

    def __init__(self, shared: dict[int, Any], dice: list[Any]) -> None:
        self._shared, self._dice = shared | {id(die): die for die in dice}, dice

    def __call__(self, env: Any) -> Any:
        return _deep_copy(env, dict(self._shared))

    def throws(self) -> list[Any]:
        """Something that changes whenever a random number is drawn."""
        return [_GENERATORS[type(die)][1](die) for die in self._dice]


class Original:
    """An environment in use, from which copies are taken."""

    def __init__(self, env: Any) -> None:
        self._env, self._shared = without_policing(env), dict[int, Any]()

    def _copy_and_look(self) -> tuple[Any, list[Any]]:
        """A plain copy, and the generators of the original."""
        memo = dict(self._shared)
        twin = _deep_copy(self._env, memo)
        met = memo.get(id(memo), ())  # where deepcopy keeps all that it has copied
        if fixed := {id(part): part for part in met if _is_fixed(part)}:
            self._shared |= fixed
            return self._copy_and_look()
        return twin, [part for part in met if type(part) in _GENERATORS]

    def generators(self) -> list[Any]:
        """Those that it holds now."""
        return self._copy_and_look()[1]

    def copy(self, seed: int) -> tuple[Any, Copier]:
        """A copy whose generators are new ones from the seed, and what copies it in turn."""
        twin, own = self._copy_and_look()
        dice = {id(x): _GENERATORS[type(x)][0]((seed + n) % 2**32) for n, x in enumerate(own)}
        if dice:
            twin = _deep_copy(self._env, self._shared | dice)
        return twin, Copier(self._shared, list(dice.values()))

"""Telling whether a seed takes an environment back to the start of its data.

Only one whose code asks whether it was given a seed can, so no other is touched. It is then reset a
few times, and never stepped.
"""

import dis
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tfddpg.envs.adapters.forms import StepResult
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.layers import is_standard, wrappers_of
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.first_look import Look, looking

#: So many seeds must agree. By chance, one value in two thousand million would.
_TRIALS = 32
_LIBRARIES = ("gymnasium.", "pettingzoo.", "numpy.", "random", "builtins")


def _asks_about_a_seed(code: list[dis.Instruction]) -> bool:
    """Whether it loads a seed and then branches, as in `if seed is None` or `seed or 0`."""
    for load, then in pairwise(code):
        name = load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
        if load.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) and "seed" in str(name):
            compares = then.opname == "LOAD_CONST" and then.argval is None
            if compares or then.opname == "TO_BOOL" or "_IF_" in then.opname:
                return True
    return False


def _suspects(env: EnvInstance) -> Iterator[tuple[Any, set[str]]]:
    """The user's layers and their members that ask about a seed, and what they then assign."""
    layers = [x for x in (*wrappers_of(env), env.unwrapped) if not is_standard(x)]
    members = [x for layer in layers for x in vars(layer).values() if not is_standard(x)]
    for owner in [*layers, *members]:
        kinds = [x for x in type(owner).__mro__ if not x.__module__.startswith(_LIBRARIES)]
        methods = [x for kind in kinds for x in vars(kind).values() if inspect.isfunction(x)]
        seeded = [x for x in methods if "seed" in str(x.__code__.co_varnames)]
        codes = [list(dis.get_instructions(x)) for x in seeded if x.__name__ != "__init__"]
        if asking := [each for code in filter(_asks_about_a_seed, codes) for each in code]:
            yield owner, {each.argval for each in asking if each.opname == "STORE_ATTR"}


def rewinds(env: EnvInstance, seconds: float | None) -> bool:
    """Whether every episode would be the data's first, if each reset had a seed."""
    if isinstance(env, VectorView) or not (suspects := list(_suspects(env))):
        return False
    with looking(env, seconds) as look:
        cursors = [(owner, name) for owner, names in suspects for name in sorted(names)]
        return _resets_move_on(look) or any(_is_a_cursor(look, *each) for each in cursors)
    return False


def _is_a_cursor(look: Look, owner: Any, name: str) -> bool:
    """Whether it is a whole number that any seed puts back, and that a plain reset does not.

    It may move on with the steps or at an episode's end, so it is moved on here in their place.
    """
    if "seed" in name or not isinstance(getattr(owner, name, None), int | np.integer):
        return False
    look.reset(0)
    start = getattr(owner, name)
    for trial in range(1, _TRIALS):
        setattr(owner, name, start + 1)
        look.reset(trial, seeded=False)
        stayed = getattr(owner, name) != start
        look.reset(trial)
        if not stayed or getattr(owner, name) != start:
            return False
    return True


def _numbers(seen: StepResult) -> np.ndarray:
    return np.concatenate([x.ravel().astype(np.float64) for x in seen.observation.values()])


def _resets_move_on(look: Look) -> bool:
    """Whether a value of the observation moves the same way from each seed's start to the next.

    It must move again with a further reset, and come back with the seed.
    """
    ways: np.ndarray | None = None
    for trial in range(_TRIALS):
        start, second = (_numbers(look.reset(trial, seeded=x)) for x in (True, False))
        way = np.sign(second - start)
        if ways is None and way.any():
            way *= _numbers(look.reset(trial, seeded=False)) != second
            way *= np.sign(second - _numbers(look.reset(trial))) == way
        if not (ways := way if ways is None else way * (way == ways)).any():
            return False
    return True

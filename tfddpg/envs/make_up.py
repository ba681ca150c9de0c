"""What tells two environments of one name apart, so that a run does not resume on another task."""

import dataclasses
import hashlib
from collections.abc import Mapping, Set
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.adapters.instance import EnvInstance, GymEnv, name_of
from tfddpg.envs.adapters.layers import ONLOOKERS, wrappers_of
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.tuple_team import TupleTeam
from tfddpg.envs.adapters.wrappers import RewardTally
from tfddpg.envs.source import time_limit

#: Wrappers that leave the task as it is, and the time limit, which is described by its length.
_BYSTANDERS = ONLOOKERS | {"Monitor", "HeldCarRacing", "GoalTap", "GoalCheck"}
#: What begins the names of the arguments in a `functools.partial` that makes the environment.
BOUND = "partial: "
_AS_MADE = "_tfddpg_arguments"
_LONGEST, _DEEPEST = 60, 16


def _as_the_user_made_it(env: GymEnv) -> GymEnv:
    """Without those of the setting `wrappers`, which the settings tell apart."""
    return next((w.env for w in wrappers_of(env) if isinstance(w, RewardTally) and w.is_base), env)


def _given(env: EnvInstance) -> tuple[dict[str, Any], dict[str, Any]]:
    """The constructor's arguments, and those that its id was registered with."""
    if isinstance(env, Team) and isinstance(env.env, TupleTeam):
        env = env.env.env
    if isinstance(env, Team):
        given, usual = getattr(env.unwrapped, "_ezpickle_kwargs", {}), {}
    else:
        spec = env.unwrapped.spec
        given = spec.kwargs if spec else {}
        usual = gym.registry[spec.id].kwargs if spec and spec.id in gym.registry else {}
    return {key: x for key, x in sorted(given.items()) if key != "render_mode"}, usual


def make_up_of(env: EnvInstance) -> str:
    """Its name, plain arguments, wrappers and time limit. Format 1 compares only this."""
    given, usual = _given(env)
    plain = {k: x for k, x in given.items() if isinstance(x, str | int | float)}
    parts = [name_of(env), *(f"{k}={x!r}" for k, x in plain.items() if x != usual.get(k))]
    if not isinstance(env, Team):
        names = [type(wrapper).__name__ for wrapper in wrappers_of(_as_the_user_made_it(env))]
        parts += [name for name in names if name not in _BYSTANDERS]
        parts += [f"{limit} steps"] if (limit := time_limit(_as_the_user_made_it(env))) else []
    return ", ".join(parts)


def arguments_of(env: EnvInstance, maker: object) -> dict[str, str]:
    """A description of each argument of the environment and its wrappers, as far as is known."""
    given, usual = _given(env)
    found = {
        k: _short(x) for k, x in given.items() if k not in usual or _short(x) != _short(usual[k])
    }
    found = dict(vars(env.unwrapped).setdefault(_AS_MADE, found))  # it may change them as it runs
    for wrapper in () if isinstance(env, Team) else wrappers_of(_as_the_user_made_it(env)):
        if (name := type(wrapper).__name__) not in _BYSTANDERS:
            for key, value in getattr(wrapper, "_saved_kwargs", {}).items():
                found[f"{name}.{key}"] = ", ".join(
                    filter(None, [found.get(f"{name}.{key}"), _short(value)])
                )
    if isinstance(maker, partial):
        bound = {str(place): x for place, x in enumerate(maker.args)} | maker.keywords
        found |= {f"{BOUND}{key}": _short(x) for key, x in bound.items() if key != "render_mode"}
    return found


def _short(value: Any) -> str:
    text = _described(value, _DEEPEST)
    return (
        text if len(text) <= _LONGEST else f"{text[:_LONGEST]}... ({_digest(ascii(text).encode())})"
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _described(value: Any, depth: int) -> str:
    """The same text for the same value in any process. Of other objects, only the type counts."""
    inner = partial(_described, depth=depth - 1)
    if not depth:
        return "..."
    if isinstance(value, np.generic | PurePath):
        return repr(value.as_posix() if isinstance(value, PurePath) else value.item())
    if value is None or isinstance(value, Enum | str | bytes | int | float | range):
        return repr(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{inner(k)}: {inner(x)}" for k, x in value.items())) + "}"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(inner, value))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inner, value)) + "]"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return inner({x.name: getattr(value, x.name, None) for x in dataclasses.fields(value)})
    if isinstance(value, np.ndarray) or hasattr(type(value), "to_numpy"):  # a pandas table
        array = np.asarray(value)
        if array.dtype.hasobject or array.size <= 8:
            return inner(array.tolist())
        return f"{array.dtype}{list(array.shape)} {_digest(array.tobytes())}"
    return f"a {type(value).__name__}"

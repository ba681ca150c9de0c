"""Resets that get no seed, as Gymnasium's convention has it, and that can still be repeated.

A seed may take an environment back to the start of its data, so only its first reset gets one.
Before each later reset, every generator that it holds is seeded for that episode. So is any that
NumPy makes during the reset, as in `default_rng(None)`.
"""

import itertools
import random
import weakref
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.spaces import BadValueError

_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
#: The search for generators looks at this many objects, and into no longer list or dict.
_MOST_OBJECTS, _LONGEST = 5000, 500
_seed_sequences: Any = np.random.bit_generator

Path = tuple[Any, ...]


class _Generators(NamedTuple):
    """The keys that lead from an environment to its own, and the modules whose one it uses."""

    paths: list[Path]
    modules: list[ModuleType]


#: By the `id` of each environment, as its first reset left them.
_known: dict[int, _Generators] = {}


def unseeded(seed: int) -> int:
    """In place of a seed, this asks `reset_env` for a reset without one."""
    return ~seed


def reset_env(env: Any, seed: int) -> Any:
    """Reset. An `unseeded` seed must follow a plain one."""
    if seed < 0:
        return _reset_without_a_seed(env, ~seed)
    if id(env) in _known:
        return env.reset(seed=seed)
    before = _global_states()
    result = env.reset(seed=seed)
    used = [module for module, state in _global_states().items() if state != before[module]]
    _known[id(env)] = _Generators(list(_paths(env)), used)
    weakref.finalize(env, _known.pop, id(env))
    return result


def _global_states() -> dict[ModuleType, Any]:
    _, key, *rest = np.random.get_state()
    return {random: random.getstate(), np.random: (np.asarray(key).tobytes(), rest)}


def _parts(holder: Any) -> Mapping[Any, Any]:
    if isinstance(holder, dict | list | tuple):
        if len(holder) > _LONGEST:
            return {}
        return holder if isinstance(holder, dict) else dict(enumerate(holder))
    if not isinstance(holder, type | ModuleType | FunctionType):
        with suppress(AttributeError):
            return dict(object.__getattribute__(holder, "__dict__"))  # runs none of its own code
    return {}


def _paths(env: Any) -> Iterator[Path]:
    """To each generator that can be reached from the environment, the nearest first."""
    waiting, seen = deque[tuple[Path, Any]]([((), env)]), {id(env)}
    while waiting:
        path, holder = waiting.popleft()
        if isinstance(holder, _GENERATORS):
            yield path
            continue
        for key, part in _parts(holder).items():
            has_room = len(seen) < _MOST_OBJECTS or isinstance(part, _GENERATORS)
            if has_room and isinstance(key, str | int) and id(part) not in seen:
                seen.add(id(part))
                waiting.append(((*path, key), part))


def _reset_without_a_seed(env: Any, seed: int) -> Any:
    """`np_random` gets the state that `reset(seed=seed)` gives it. Others get their own streams."""
    known = _known[id(env)]
    main = getattr(getattr(env, "unwrapped", env), "np_random", None)
    _seed(main, seed)
    for path in known.paths:
        held = env
        for key in path:
            held = _parts(held).get(key)
        if held is not main:
            _seed(held, seed, zlib.crc32(repr(path).encode()))
    for module in known.modules:
        module.seed(seed % 2**32)

    entropy, system = itertools.count(seed, 2**64), _seed_sequences.randbits
    _seed_sequences.randbits = lambda _: next(entropy)
    try:
        return env.reset(seed=None)
    except TypeError as error:
        if "NoneType" not in str(error):
            raise
        raise BadValueError(
            f"reset(seed=None) raised {error!r}. Only the first reset gets a seed, so allow None, "
            "or have every reset seeded with env_seeding=each_episode"
        ) from error
    finally:
        _seed_sequences.randbits = system


def _seed(held: Any, seed: int, *stream: int) -> None:
    entropy = np.random.SeedSequence(seed, spawn_key=stream)
    if isinstance(held, np.random.Generator):
        held.bit_generator.state = type(held.bit_generator)(entropy).state
    elif isinstance(held, np.random.RandomState):
        held.seed(entropy.generate_state(4))
    elif isinstance(held, random.Random):
        held.seed(entropy.generate_state(4).tobytes())

"""Resets that get no seed, as Gymnasium's convention has it, and that can still be repeated.

A seed may take an environment back to the start of its data, so only its first reset gets one.
Before each later reset, every generator that it holds is seeded for that episode. So is any that
the reset makes from no seed, as in `default_rng(None)`. A reset that puts a seed of its own in the
place of None would play one episode for ever, so it gets seeds after all.
"""

import itertools
import random
import sys
import weakref
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tfddpg.core.spaces import BadValueError

_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
#: The search for generators looks at this many objects, and into no longer list or dict.
_MOST_OBJECTS, _LONGEST = 5000, 500
_numpy: Any = np.random.bit_generator
_python: Any = random

Path = tuple[Any, ...]


@dataclass
class _Generators:
    """Those of one environment.

    Attributes:
        paths: The keys that lead from it to each that it holds.
        modules: Those whose global one it uses.
        last: What its last reset showed, and the states in which that left them.
        needs_seeds: Whether a reset without a seed has repeated both, since the last plain seed.
    """

    paths: list[Path]
    modules: list[ModuleType]
    last: tuple[Any, list[Any]] | None = None
    needs_seeds: bool = False

    def held_by(self, env: Any) -> list[Any]:
        return [reduce(lambda holder, key: _parts(holder).get(key), p, env) for p in self.paths]

    def repeats(self, env: Any, result: Any) -> bool:
        """Note a reset, and say whether it showed and left a generator as the one before did."""
        seen = result[0] if isinstance(result, tuple) and result else None
        states = [_state_of(each) for each in [*self.held_by(env), *self.modules]]
        before, self.last = self.last, (deepcopy(seen), states)
        is_stuck = before and any(a and a == b for a, b in zip(before[1], states, strict=True))
        return bool(before and is_stuck and data_equivalence(before[0], seen, exact=True))


#: By the `id` of each environment, as its first reset left them.
_known: dict[int, _Generators] = {}


def unseeded(seed: int) -> int:
    """In place of a seed, this asks `reset_env` for a reset without one."""
    return ~seed


def reset_env(env: Any, seed: int) -> Any:
    """Reset. An `unseeded` seed must follow a plain one."""
    if id(env) not in _known:
        return _first_reset(env, seed)
    known = _known[id(env)]
    if seed >= 0:
        known.last, known.needs_seeds = None, False
        return env.reset(seed=seed)
    if not known.needs_seeds:
        result = _reset_without_a_seed(env, known, ~seed)
        known.needs_seeds = known.repeats(env, result)
    return env.reset(seed=~seed) if known.needs_seeds else result


def _first_reset(env: Any, seed: int) -> Any:
    before = {module: _state_of(module) for module in (random, np.random)}
    result = env.reset(seed=seed)
    used = [module for module, state in before.items() if _state_of(module) != state]
    _known[id(env)] = _Generators(list(_paths(env)), used)
    weakref.finalize(env, _known.pop, id(env))
    return result


def _state_of(generator: Any) -> Any:
    """In a form that `==` compares. It is None for what is no generator any more."""
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if generator is np.random or isinstance(generator, np.random.RandomState):
        _, key, *rest = generator.get_state()
        return np.asarray(key).tobytes(), rest
    return generator.getstate() if generator is random or type(generator) is random.Random else None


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


def _reset_without_a_seed(env: Any, known: _Generators, seed: int) -> Any:
    """`np_random` gets the state that `reset(seed=seed)` gives it. Others get their own streams."""
    main = getattr(getattr(env, "unwrapped", env), "np_random", None)
    _seed(main, seed)
    for path, held in zip(known.paths, known.held_by(env), strict=True):
        if held is not main:
            _seed(held, seed, zlib.crc32(repr(path).encode()))
    for module in known.modules:
        module.seed(seed % 2**32)
    try:
        with _entropy_from(seed):
            return env.reset(seed=None)
    except TypeError as error:
        if "NoneType" not in str(error):
            raise
        raise BadValueError(
            f"reset(seed=None) raised {error!r}. Only the first reset gets a seed, so allow None, "
            "or have every reset seeded with env_seeding=each_episode"
        ) from error


@contextmanager
def _entropy_from(seed: int) -> Iterator[None]:
    """Inside, a seed of None for NumPy's or Python's generators stands for this one."""
    entropy = itertools.count(seed, 2**64)
    system = _numpy.randbits, _python.Random.seed, _python.seed

    def seeded(generator: Any, a: Any = None, version: int = 2) -> None:
        system[1](generator, next(entropy) if a is None else a, version)

    def seeded_globally(a: Any = None, version: int = 2) -> None:
        system[2](next(entropy) if a is None else a, version)

    _numpy.randbits = lambda _: next(entropy)
    _python.Random.seed, _python.seed = seeded, seeded_globally
    try:
        yield
    finally:
        _numpy.randbits, _python.Random.seed, _python.seed = system


def part_ways(first: int) -> None:
    """Give the generators in modules and their classes streams of their own, in a further process.

    Every fork or import has the same ones. `first` is the number of its first environment.
    """
    for module in list(sys.modules.values()):
        values = list(getattr(module, "__dict__", {}).values())
        classes = [x for x in values if issubclass(type(x), type)]
        for held in [*values, *(x for kind in classes for x in vars(kind).values())]:
            if issubclass(type(held), _GENERATORS):
                _seed(held, int(held.random() * 2**53), first)


def _seed(held: Any, seed: int, *stream: int) -> None:
    entropy = np.random.SeedSequence(seed, spawn_key=stream)
    if isinstance(held, np.random.Generator):
        held.bit_generator.state = type(held.bit_generator)(entropy).state
    elif isinstance(held, np.random.RandomState):
        held.seed(entropy.generate_state(4))
    elif isinstance(held, random.Random):
        held.seed(entropy.generate_state(4).tobytes())

"""Every random number is a function of the seed, a stream name and a few counters.

No generator outlives its use, so a checkpoint needs the counters and nothing else.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

import numpy as np

Distribution = Literal["normal", "uniform", "gumbel"]


def derive(seed: int, stream: str, *counters: int) -> int:
    """A 63-bit seed. Any two different sets of arguments give unrelated results."""
    text = ",".join([str(seed), stream, *map(str, counters)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1


def generator(seed: int, stream: str, *counters: int) -> np.random.Generator:
    """A fresh NumPy generator for one use."""
    return np.random.Generator(np.random.PCG64(derive(seed, stream, *counters)))


def episode_seed(seed: int, stream: str, env_index: int, episode: int) -> int:
    """The seed for one `reset`. It fits a signed 32-bit integer, as some simulators require."""
    return derive(seed, stream, env_index, episode) >> 32


class Shard(NamedTuple):
    """The part of a batch for which a graph is traced. Its first place is a tensor."""

    start: Any
    batch_size: int


current_shard: ContextVar[Shard | None] = ContextVar("shard", default=None)


@contextmanager
def in_shard(shard: Shard | None) -> Iterator[None]:
    """Give what is traced inside the keys and the steps that it would have in the whole batch."""
    token = current_shard.set(shard)
    try:
        yield
    finally:
        current_shard.reset(token)


class Share:
    """Which of a run's environments the policy in this process acts for.

    Attributes:
        envs: Their numbers. A worker sets this and `total`.
        total: How many the whole run has, or 0 if all are here.
    """

    envs, total = range(1), 0

    def steps(self, tick: Any, count: int) -> Any:
        """The whole run's steps at `tick`, for a batch of `count` environments."""
        shard = current_shard.get()
        return tick * (self.total or (shard.batch_size if shard else count))

    def rows(self, count: int) -> range:
        """The numbers that key a batch's noise, so that it does not depend on who draws it."""
        first = self.envs.start * -(-count // len(self.envs))
        return range(first, first + count)


share = Share()


class Draws:
    """One random vector per environment and step, drawn in blocks to keep a step cheap."""

    def __init__(
        self, seed: int, stream: str, size: int, distribution: Distribution = "normal"
    ) -> None:
        self._seed, self._stream, self._size, self._distribution = seed, stream, size, distribution
        self._rows = min(256, max(1, 2**14 // max(size, 1)))
        self._cached: tuple[int, int] | None = None
        self._block = np.empty(0, np.float32)

    def at(self, tick: int, envs: int) -> np.ndarray:
        """[envs, size] numbers for step `tick`: standard ones, or uniform in [-1, 1]."""
        block, row = divmod(tick, self._rows)
        if self._cached != (block, envs):
            columns = [self._draw(env, block) for env in share.rows(envs)]
            self._block = np.stack(columns, axis=1).astype(np.float32)
            self._cached = (block, envs)
        drawn: np.ndarray = self._block[row]
        return drawn

    def _draw(self, env: int, block: int) -> np.ndarray:
        rng, shape = generator(self._seed, self._stream, env, block), (self._rows, self._size)
        if self._distribution == "uniform":
            return rng.uniform(-1, 1, shape)
        return rng.gumbel(size=shape) if self._distribution == "gumbel" else rng.normal(size=shape)


def drawn_episode(rng: np.random.Generator) -> int:
    """Which episode an environment in TensorFlow plays after a reset from Python."""
    return int(rng.integers(2**62))

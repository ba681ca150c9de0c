"""`ReplayBuffer`: the library's host replay, seen as a list of 5-tuples."""

from numbers import Integral
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import prefixed, under
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.replay import Replay
from tfddpg.data.ring import transition_columns
from tfddpg.nn.inputs import Column
from tfddpg.ports.classes.arguments import numbers
from tfddpg.ports.classes.draws import seed_or_global

Transition = tuple[Any, Any, float, Any, bool]


def one_row(
    inputs: Arrays, action: Any, reward: Any, after: Arrays, terminated: Any, first: bool
) -> Arrays:
    """A replay row from [1, ...] inputs, and the rest of one step without that axis."""
    step = {"action": action, "reward": reward, "terminated": terminated, "first": first}
    row = {name: np.asarray(value)[None] for name, value in (step | {"valid": True}).items()}
    return prefixed("inputs", inputs) | prefixed("next_inputs", after) | row


class ReplayBuffer:
    """Keeps the newest `capacity` transitions, and grows only as it fills.

    States of three dimensions are images, [H, W, C], whose repeated frames are kept once. Every
    transition must have the shapes of the first. Without a `seed`, `np.random.seed` repeats it.

    Attributes:
        draws: How many batches have been drawn. With the seed, it decides the next.
    """

    def __init__(self, capacity: int, *, seed: int | None = None) -> None:
        if not isinstance(capacity, Integral | float) or not 1 <= capacity < 2**62:
            raise InputError(f"capacity should be a number of 1 or more, but is {brief(capacity)}.")
        self.capacity, self.draws = int(capacity), 0
        self._seed = seed_or_global(seed)
        self._own: HostReplay | None = None
        self._columns: dict[str, Column] = {}

    @property
    def replay(self) -> Replay | None:
        """The store behind it, once there is one."""
        return self._own

    def add(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        done: bool,
        truncated: bool = False,
    ) -> None:
        """Store a transition. One that is `truncated` comes back with `done` false."""
        before, after = self._fit(state, "state"), self._fit(next_state, "state")
        if before.ndim == 3:
            before, after = before.transpose(2, 0, 1), after.transpose(2, 0, 1)
        taken, paid = self._fit(action, "action"), numbers(reward, (1,), "reward")[0]
        ended = bool(done) and not truncated
        row = one_row({"state": before[None]}, taken, paid, {"state": after[None]}, ended, True)
        if self._own is None:
            states = {"state": Column(before.shape, before.dtype.name)}
            columns = transition_columns(states, self._columns["action"])
            self._own = HostReplay(columns, self.capacity, envs=1, n_steps=1)
        self._own.add(row)

    def _fit(self, value: Any, what: str) -> np.ndarray:
        """`value` in the form of the first of its kind. Only images stay whole numbers."""
        array = np.asarray(value)
        if array.dtype.kind not in "fiub":
            raise InputError(f"{what} should be numbers, but is {brief(value)}.")
        keeps_dtype = array.dtype.kind == "f" or array.ndim == 3 or array.dtype == np.uint8
        own = Column(array.shape, array.dtype.name if keeps_dtype else "float64")
        shape, dtype = self._columns.setdefault(what, own)
        with np.errstate(invalid="ignore"):
            cast = array.astype(dtype, copy=False)
        if array.shape != shape or (cast.dtype.kind != "f" and not np.array_equal(cast, array)):
            raise InputError(
                f"Every {what} should be like the first, {dtype} of shape {shape}, but one is "
                f"{array.dtype} of shape {array.shape}."
            )
        return cast

    def size(self) -> int:
        """How many transitions it holds."""
        return self.replay.size if self.replay else 0

    def __len__(self) -> int:
        return self.size()

    def get_batch(self, batch_size: int) -> list[Transition]:
        """Distinct random `(state, action, reward, next_state, done)` tuples."""
        if not 1 <= batch_size <= self.size():
            raise InputError(
                f"get_batch({batch_size}) needs at least 1 and at most the {self.size()} "
                "transitions held. Add more first, or check size()."
            )
        rng = generator(self._seed, "get_batch", self.draws)
        self.draws += 1
        return self._newest(rng.choice(self.size(), batch_size, replace=False))

    def get_recent_state(self) -> Transition:
        """The last tuple added."""
        if not self.size():
            raise InputError("get_recent_state() needs a transition, but none has been added.")
        return self._newest(np.zeros(1, np.int64))[0]

    def _newest(self, ages: np.ndarray) -> list[Transition]:
        assert self.replay
        rows = self.replay.read(self.replay.count - 1 - ages)
        (before,), (after,) = under("inputs", rows).values(), under("next_inputs", rows).values()
        if before.ndim == 4:
            before, after = before.transpose(0, 2, 3, 1), after.transpose(0, 2, 3, 1)
        reward, done = rows["reward"].tolist(), rows["terminated"].tolist()
        return list(zip(before, rows["action"], reward, after, done, strict=True))

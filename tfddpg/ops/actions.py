"""Actions as flat vectors inside the library, and as spaces have them. For arrays and tensors."""

from collections.abc import Mapping

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.masks import option_counts
from tfddpg.core.spaces import FLOAT32_MAX, Arrays, Space, field_name
from tfddpg.ops.arrays import HOST, Array, ops_for

#: The logit of an illegal action. It is finite, so that its share of the entropy is 0 and not NaN.
ILLEGAL = np.float32(-1e30)


def require_bounded(space: Space, algorithm: str, env_name: str) -> None:
    """Raise `InputError` unless every part of an action space is a finite Box."""
    for name, leaf in space.leaves.items():
        if leaf.kind != "Box":
            others = "PPO or SAC" if space.kind == "Discrete" else "PPO"
            raise InputError(
                f"{algorithm} needs continuous actions (a Box), but {env_name} has {space}. Use "
                f"{others} for those."
            )
        if not _is_finite(leaf.low, leaf.high).all():
            raise InputError(
                f"{algorithm} scales actions to their bounds, so it needs finite ones, but the "
                f"{field_name('action', name)} of {env_name} is {leaf}. Give the Box the range "
                "that the task really uses."
            )


def require_boxes_bounded(space: Space, algorithm: str, env_name: str) -> None:
    """The same for whichever of its parts are Boxes."""
    for name, leaf in space.leaves.items():
        if leaf.kind == "Box":
            require_bounded(
                Space("Dict", parts={name: leaf}) if name else leaf, algorithm, env_name
            )


def squashed_by_tanh(space: Space, wanted: bool) -> bool:
    """Whether an actor that is asked to can keep all of its Boxes within bounds by tanh."""
    return wanted and all(_is_finite(x.low, x.high).all() for x in space.leaves.values())


def _is_finite(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    finite: np.ndarray = np.maximum(np.abs(low), np.abs(high)) < FLOAT32_MAX / 2
    return finite


class _Leaves:
    """Cuts [B, N] into leaves of a group of one player, each [B, 1, ...]."""

    def __init__(self, leaves: Mapping[str, Space]) -> None:
        self.low = np.array([x for leaf in leaves.values() for x in leaf.low.ravel()])
        self.high = np.array([x for leaf in leaves.values() for x in leaf.high.ravel()])
        ends = np.cumsum([leaf.size for leaf in leaves.values()]).tolist()
        self._places = [
            (name, slice(end - leaf.size, end), (-1, 1, *leaf.shape), leaf.dtype)
            for (name, leaf), end in zip(leaves.items(), ends, strict=True)
        ]

    def flatten(self, leaves: Arrays) -> np.ndarray:
        """[B, P, ...] leaves, of which it takes its own, as [B, P, N]."""
        own = [leaves[name] for name, *_ in self._places]
        return np.concatenate([x.reshape(*x.shape[:2], -1) for x in own], axis=-1)

    def cut(self, flat: Array) -> Arrays:
        """[B, N] in the environment's units as leaves."""
        xp = ops_for(flat)
        return {
            name: xp.cast(xp.reshape(flat[:, place], shape), dtype)
            for name, place, shape, dtype in self._places
        }


class BoxActions(_Leaves):
    """Maps a flat vector in [-1, 1] onto the Boxes of a space.

    A dimension with an infinite bound is only clipped, and so is every one without `scaled`.
    Whole numbers are rounded, and each has an equal share of the range.
    """

    def __init__(self, space: Space, *, scaled: bool = True) -> None:
        super().__init__({n: leaf for n, leaf in space.leaves.items() if leaf.kind == "Box"})
        self.size = len(self.low)
        scales = _is_finite(self.low, self.high) & scaled
        low, high = np.where(scales, self.low, -1), np.where(scales, self.high, 1)
        leaves = [leaf for leaf in space.leaves.values() if leaf.kind == "Box"]
        self._whole = np.array([x.dtype[0] != "f" for x in leaves for _ in range(x.size)], bool)
        self._rounds = bool(self._whole.any())
        scales &= ~self._whole | (high - low < 2**31)  # a dtype's own range is no bound
        self._middle = np.where(scales, (high + low) / 2, 0)
        self._half = np.where(scales, (high - low + self._whole) / 2, 1)

    def to_units(self, action: np.ndarray) -> np.ndarray:
        """[..., size] in the environment's units: -1 is `low` and 1 is `high`."""
        xp = ops_for(action)
        scaled = xp.cast(action, "float64") * self._half + self._middle
        if self._rounds:
            scaled = xp.where(self._whole, xp.rint(scaled), scaled)
        clipped: np.ndarray = xp.clip(scaled, self.low, self.high)
        return clipped

    @property
    def neutral(self) -> np.ndarray:
        """[A] the task's action 0 on the scale of [-1, 1], or the bound that is nearest to it."""
        return self.from_units(np.zeros(self.size)).clip(-1, 1)

    def from_units(self, action: np.ndarray) -> np.ndarray:
        """The inverse of `to_units`. A dimension whose bounds are equal maps to 0."""
        scaled: np.ndarray = (action - self._middle) / np.where(self._half > 0, self._half, np.inf)
        return scaled.astype(np.float32)

    def nearest(self, vector: Array) -> Array:
        """The actions nearest to any [B, size] numbers."""
        return ops_for(vector).clip(vector, -1.0, 1.0)

    def to_env(self, action: Array) -> Arrays:
        """[B, size] as leaves."""
        return self.cut(self.to_units(action))


class Choices(_Leaves):
    """The Discrete, MultiDiscrete and MultiBinary parts of a space, as `count` separate choices.

    Attributes:
        counts: The options of each.
        size: The options of all choices together, which is the length of a flat mask.
    """

    def __init__(self, space: Space) -> None:
        super().__init__({n: leaf for n, leaf in space.leaves.items() if leaf.kind != "Box"})
        options = np.array(option_counts(space), np.int64)
        self.counts = options.tolist()
        self.count, self.size = len(options), int(options.sum())
        self.widest = int(options.max(initial=0))
        self._picks, self._even = np.arange(self.widest), self.count * self.widest == self.size
        self._exists = self._picks < options[:, None]
        self._columns = ((np.cumsum(options) - options)[:, None] + self._picks) * self._exists
        self._first = self.low.astype(np.int64)

    def table(self, logits: Array, legal: Array) -> Array:
        """[B, size] logits as [B, count, widest], in which only legal options have a chance."""
        xp = ops_for(logits)
        if xp is not HOST or b"\0" in np.asarray(legal).tobytes():  # far quicker than `all`
            logits = xp.where(legal, logits, ILLEGAL)
        if self._even:
            return xp.reshape(logits, (-1, self.count, self.widest))
        return xp.where(self._exists, xp.take(logits, self._columns), ILLEGAL)

    def untable(self, table: Array) -> Array:
        """[..., count, widest] as [..., size]."""
        xp = ops_for(table)
        flat = xp.reshape(table, (*table.shape[:-2], self.count * self.widest))
        return flat if self._even else xp.take(flat, np.flatnonzero(self._exists))

    def one_hot(self, picks: Array) -> Array:
        """[..., count] numbers of options as [..., size]."""
        xp = ops_for(picks)
        return self.untable(xp.cast(xp.equal(picks[..., None], self._picks), "float32"))

    def from_units(self, action: np.ndarray) -> np.ndarray:
        """[..., count] values of the space as numbers of options, from 0."""
        picks: np.ndarray = action.astype(np.int64) - self._first
        return picks

    def to_env(self, picks: Array) -> Arrays:
        """[B, count] numbers of options, from 0, as leaves."""
        return self.cut(picks + self._first)


def action_size(space: Space) -> int:
    """The length of an action as a vector: the values of its Boxes, then one-hot choices."""
    return BoxActions(space).size + Choices(space).size

"""Descriptions of observation and action spaces that can be stored as JSON.

Inside the library a value of any space is a flat dict of arrays, one per leaf. A leaf's name is
its path joined by dots (`arm.angle`); a space that is itself a leaf has the name "".
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief

Arrays = dict[str, np.ndarray]

CONTAINERS = ("Dict", "Tuple")


class BadValueError(ValueError):
    """A value does not fit its space. The caller adds where it came from."""


@dataclass(frozen=True, eq=False)
class Space:
    """A Box, Discrete, MultiDiscrete or MultiBinary leaf, or a Dict or Tuple of spaces.

    `low` and `high` are inclusive for every kind of leaf: `Discrete(3, start=-1)` is -1 to 1.
    """

    kind: str
    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    low: np.ndarray = field(default_factory=lambda: np.zeros(()))
    high: np.ndarray = field(default_factory=lambda: np.zeros(()))
    parts: Mapping[str | int, Space] = field(default_factory=dict)

    @staticmethod
    def leaf(kind: str, shape: tuple[int, ...], dtype: Any, low: Any, high: Any) -> Space:
        """A leaf, with its bounds broadcast to its shape."""
        shape = tuple(int(side) for side in shape)
        low, high = (np.broadcast_to(np.asarray(b, np.float64), shape) for b in (low, high))
        return Space(kind, shape, np.dtype(dtype).name, low, high)

    @property
    def size(self) -> int:
        """The number of values in a leaf."""
        return int(np.prod(self.shape))

    @cached_property
    def leaves(self) -> dict[str, Space]:
        """Every leaf by name, in a fixed order."""
        if self.kind not in CONTAINERS:
            return {"": self}
        named = [
            (_join(key, name), leaf)
            for key, part in self.parts.items()
            for name, leaf in part.leaves.items()
        ]
        if len(dict(named)) < len(named):
            raise InputError(f"Two parts of {self} have the same dotted path. Rename one key.")
        return dict(named)

    def split(self, value: Any, what: str) -> dict[str, Any]:
        """Take a nested value apart into its leaves. `what` names it in errors."""
        if self.kind not in CONTAINERS:
            return {"": value}
        flat = {}
        for key, part in self.parts.items():
            try:
                inner = value[key]
            except (KeyError, IndexError, TypeError):
                raise BadValueError(
                    f"{what} should be a {self.kind} with the entry {key!r}, but is {_kind(value)}"
                ) from None
            for name, leaf_value in part.split(inner, f"{what}.{key}").items():
                flat[_join(key, name)] = leaf_value
        return flat

    def join(self, flat: Mapping[str, Any], path: str = "") -> Any:
        """The inverse of `split`."""
        if self.kind not in CONTAINERS:
            return flat[path]
        inner = {
            key: part.join(flat, _join(path, str(key)) if path else str(key))
            for key, part in self.parts.items()
        }
        return inner if self.kind == "Dict" else tuple(inner.values())

    def read(self, value: Any, what: str, batch: tuple[int, ...] = ()) -> np.ndarray:
        """A checked copy of a leaf's value, in the leaf's dtype."""
        try:
            array = np.asarray(value)
        except ValueError:
            array = np.asarray(None)
        if array.dtype.kind not in "fiub":
            raise BadValueError(f"{what} should be numbers, but is {brief(value)}")
        if array.shape != batch + self.shape:
            raise BadValueError(f"{what} should have shape {self.shape}, but has {array.shape}")
        if array.dtype == self.dtype:
            cast = array.copy()
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                cast = array.astype(self.dtype)
            if cast.dtype.kind != "f" and not np.array_equal(cast, array):
                odd = array[cast != array].flat[0]
                raise BadValueError(f"{what} should be {self.dtype}, but holds {odd}")
            if self.dtype == "uint8" and array.dtype.kind == "f" and self._looks_scaled(array):
                raise BadValueError(f"{what} should be uint8 up to 255, but is floats up to 1")
        if cast.dtype.kind == "f" and not all_finite(cast):
            odd = cast[~(np.abs(cast) <= FLOAT32_MAX)].flat[0]
            raise BadValueError(f"{what} should be finite, but holds {_name_number(odd)}")
        if self.kind != "Box" and ((cast < self.low).any() or (cast > self.high).any()):
            raise BadValueError(f"{what} should lie in {self}, but is {brief(value)}")
        return cast

    def _looks_scaled(self, array: np.ndarray) -> bool:
        """A two-tone picture divided by 255 is whole numbers too, and would pass as black."""
        return len(self.shape) > 1 and array.max(initial=0) == 1 and self.high.min() == 255

    def to_json(self) -> dict[str, Any]:
        """Plain data that `from_json` reads."""
        if self.kind in CONTAINERS:
            return {"kind": self.kind, "parts": [[k, p.to_json()] for k, p in self.parts.items()]}
        bounds = {"low": _bound_to_json(self.low), "high": _bound_to_json(self.high)}
        return {"kind": self.kind, "shape": list(self.shape), "dtype": self.dtype, **bounds}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> Space:
        """The space that `to_json` described."""
        if data["kind"] in CONTAINERS:
            return Space(data["kind"], parts={k: Space.from_json(p) for k, p in data["parts"]})
        shape = tuple(data["shape"])
        if np.prod(shape, dtype=np.float64) > 2**28:
            raise ValueError(f"no space has the shape {shape}")
        low, high = (np.array([float(x) for x in data[side]]) for side in ("low", "high"))
        low, high = (b[0] if b.size == 1 else b.reshape(shape) for b in (low, high))
        return Space.leaf(data["kind"], shape, data["dtype"], low, high)

    def accepts(self, other: Space) -> bool:
        """Whether observations from `other` suit a network made for this space.

        The bounds of a Box may differ, and so may its precision, but not bytes against floats.
        """

        def form(leaf: Space) -> object:
            return (leaf.shape, leaf.dtype == "uint8") if leaf.kind == "Box" else leaf

        return [(n, form(leaf)) for n, leaf in self.leaves.items()] == [
            (n, form(leaf)) for n, leaf in other.leaves.items()
        ]

    def has_bounds_of(self, other: Space) -> bool:
        """Whether a space with the same leaves has the same bounds, wherever both are finite."""
        return all(
            np.all(np.isclose(x, y) | np.isinf(x) | np.isinf(y))
            for name, leaf in self.leaves.items()
            for x, y in [(leaf.low, other.leaves[name].low), (leaf.high, other.leaves[name].high)]
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self.to_json() == other.to_json()

    def __str__(self) -> str:
        if self.kind in CONTAINERS:
            return f"{self.kind}({', '.join(f'{k}: {p}' for k, p in self.parts.items())})"
        if self.kind == "Discrete":
            start = f", start={int(self.low)}" if self.low else ""
            return f"Discrete({int(self.high - self.low) + 1}{start})"
        low, high = (", ".join(_shown(b)) for b in (self.low, self.high))
        return f"{self.kind}([{low}], [{high}], {self.shape}, {self.dtype})"


FLOAT32_MAX = float(np.finfo(np.float32).max)


def all_finite(array: np.ndarray) -> bool:
    """Whether every value is finite, and stays so as the float32 that networks compute in."""
    if array.size <= 64 and math.hypot(*array.ravel().tolist()) <= FLOAT32_MAX:
        return True  # plain Python beats a NumPy reduction on a handful of numbers
    return float(np.abs(array).max()) <= FLOAT32_MAX


def field_name(what: str, leaf: str) -> str:
    """How messages call a leaf: `observation`, or `observation.camera`."""
    return _join(what, leaf)


def _join(head: str | int, tail: str) -> str:
    return f"{head}.{tail}" if tail else str(head)


def _kind(value: Any) -> str:
    keys = f" with {brief(list(value))}" if isinstance(value, Mapping) else ""
    return f"of type {type(value).__name__}{keys}"


def _name_number(value: float) -> str:
    return "NaN" if np.isnan(value) else str(value)


def _bound_to_json(bound: np.ndarray) -> list[float | str]:
    values = bound.ravel()
    if (values == values[0]).all():
        values = values[:1]
    return [float(x) if np.isfinite(x) else str(x) for x in values]


def _shown(bound: np.ndarray) -> list[str]:
    values = [f"{float(x):g}" for x in _bound_to_json(bound)]
    return values if len(values) <= 6 else [*values[:6], "..."]

"""Named variables: how they start, how they are saved, and how targets follow them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.records import State
from tfddpg.core.seeding import generator
from tfddpg.ops.backend import tf

Variables = dict[str, tf.Variable]
Initialiser = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def uniform(bound: float) -> Initialiser:
    """Values between `-bound` and `bound`."""
    return lambda rng, shape: rng.uniform(-bound, bound, shape)


def constant(value: float) -> Initialiser:
    """The same value everywhere."""
    return lambda _, shape: np.full(shape, value)


class Scope:
    """Makes the variables of one network and keeps them under their checkpoint names.

    A variable's first value depends on the seed and its name alone. Two networks with different
    names therefore start different, and one built twice under a name, as a target is, starts equal.
    """

    def __init__(self, seed: int, name: str, variables: Variables | None = None) -> None:
        self.seed, self.name = seed, name
        self.variables: Variables = {} if variables is None else variables

    def __truediv__(self, name: str) -> Scope:
        return Scope(self.seed, f"{self.name}/{name}", self.variables)

    def variable(self, name: str, shape: tuple[int, ...], start: Initialiser) -> tf.Variable:
        """A new float32 variable."""
        path = f"{self.name}/{name}"
        value = start(generator(self.seed, f"init/{path}"), shape).astype(np.float32)
        self.variables[path] = variable = tf.Variable(value, name=_op_name(path))
        return variable


def _op_name(path: str) -> str:
    return "".join(c if c.isascii() and (c.isalnum() or c in "/._") else "_" for c in path)


def counter() -> tf.Variable:
    """A count that starts at 0. It is int64, since int32 variables stay off the GPU."""
    return tf.Variable(0, dtype=tf.int64, trainable=False)


def follow(target: Variables, online: Variables, tau: float) -> None:
    """Move each target variable the share `tau` of the way to the online one of its name."""
    for name, variable in target.items():
        variable.assign_add(tau * (online[name] - variable))


class Saved:
    """Makes a set of variables `Stateful`."""

    def __init__(self, variables: Mapping[str, tf.Variable]) -> None:
        self.variables = dict(variables)

    def state(self) -> State:
        """The values by name."""
        return State({name: np.asarray(var.numpy()) for name, var in self.variables.items()})

    def restore(self, state: State) -> None:
        """Take the values from `state`, which must have the same names and shapes."""
        stored = {name: array.shape for name, array in state.arrays.items()}
        needed = {name: tuple(var.shape) for name, var in self.variables.items()}
        for name in [*needed, *stored]:
            if stored.get(name) != needed.get(name):
                raise InputError(
                    f"The stored networks do not fit these settings: {name} is "
                    f"{stored.get(name, 'absent')} there and {needed.get(name, 'absent')} here. "
                    "Use the network and normalisation settings that `tfddpg inspect` shows for it."
                )
        for name, variable in self.variables.items():
            variable.assign(state.arrays[name])

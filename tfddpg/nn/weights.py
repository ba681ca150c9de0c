"""Named weights: how they start, how they are held and saved, and how targets follow them."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.records import State, prefixed, under
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.nn.sizes import sizes
from tfddpg.ops.arrays import ops_for
from tfddpg.runtime.backend import tf
from tfddpg.runtime.fusion import fused

#: A layer's tensors up to this size share one variable. Each variable costs a fixed time per
#: compiled call and per optimiser step, while sharing one costs a copy.
PACKED_SIZE = 4096

Tensors = dict[str, tf.Tensor]
Initialiser = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def uniform(bound: float) -> Initialiser:
    """Values between `-bound` and `bound`."""
    return lambda rng, shape: rng.uniform(-bound, bound, shape)


def constant(value: float) -> Initialiser:
    """The same value everywhere."""
    return lambda _, shape: np.full(shape, value)


def orthogonal(gain: float) -> Initialiser:
    """A matrix whose shorter side is orthogonal vectors of length `gain` (Saxe et al. 2014)."""

    def start(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        q, r = np.linalg.qr(rng.standard_normal((max(shape), min(shape))))
        tall: np.ndarray = gain * q * np.sign(np.diag(r))
        return tall if tall.shape == shape else tall.T

    return start


class Param(NamedTuple):
    """A tensor that a layer asks for."""

    shape: tuple[int, ...]
    start: Initialiser


class Block:
    """One float32 variable that holds one or more named tensors.

    With `members`, the variable and each tensor have a first axis of that many networks. A tensor
    is saved without that axis, as `MEMBER/NAME`.
    """

    def __init__(self, arrays: Arrays, members: int | None = None, trainable: bool = True) -> None:
        self._shapes = {name: array.shape for name, array in arrays.items()}
        self.names = self._shapes.keys()
        self._sizes = [array.size // (members or 1) for array in arrays.values()]
        self._members, self._flat = members, (members, -1) if members else (-1,)
        self.variable = tf.Variable(self._joined(arrays), trainable, name="weights")

    @staticmethod
    def around(name: str, variable: tf.Variable) -> Block:
        """A block of one tensor that lives in a variable of someone else's."""
        block = Block({name: variable.numpy()})
        block.variable = variable
        return block

    def _joined(self, arrays: Arrays) -> Any:
        parts = [arrays[name] for name in self._shapes]
        xp = ops_for(parts[0])
        whole = (
            parts[0] if len(parts) == 1 else xp.concat([xp.reshape(p, self._flat) for p in parts])
        )
        return xp.cast(whole, "float32")

    def zeros_like(self) -> Block:
        """A block of the same layout."""
        return Block({n: np.zeros(s, np.float32) for n, s in self._shapes.items()}, self._members)

    def read(self) -> Tensors:
        """The tensors, in the graph."""
        value = self.variable.read_value()
        if len(self._shapes) == 1:
            return dict.fromkeys(self._shapes, value)
        pieces = zip(self._shapes.items(), tf.split(value, self._sizes, axis=-1), strict=True)
        return {name: tf.reshape(piece, shape) for (name, shape), piece in pieces}

    def write(self, tensors: Tensors) -> None:
        """The inverse of `read`."""
        self.variable.assign(self._joined(tensors))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes of what `arrays` gives."""
        if self._members is None:
            return self._shapes
        return {f"{k}/{n}": s[1:] for k in range(self._members) for n, s in self._shapes.items()}

    def arrays(self) -> Arrays:
        """The tensors as they are saved."""
        pieces = np.split(
            self.variable.numpy().reshape(self._flat), np.cumsum(self._sizes)[:-1], -1
        )
        arrays = {n: p.reshape(s) for (n, s), p in zip(self._shapes.items(), pieces, strict=True)}
        if self._members is None:
            return arrays
        return {f"{k}/{name}": a[k] for k in range(self._members) for name, a in arrays.items()}

    def assign(self, arrays: Arrays) -> None:
        """The inverse of `arrays`."""
        if self._members is not None:
            members = range(self._members)
            arrays = {n: np.stack([arrays[f"{k}/{n}"] for k in members]) for n in self._shapes}
        self.variable.assign(self._joined(arrays))


#: Keys are `SCOPE:NUMBER`. A block's tensors are saved as `SCOPE/NAME`, so packing never shows.
Blocks = dict[str, Block]
Variables = Mapping[str, Block | tf.Variable]


class Weights:
    """The tensors that one scope has declared. Calling it reads them, in the graph."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks

    def __call__(self) -> Tensors:
        return {name: tensor for block in self._blocks for name, tensor in block.read().items()}

    def write(self, tensors: Tensors) -> None:
        """Replace the tensors that are named, and leave the others."""
        for block in self._blocks:
            if block.names & tensors.keys():
                block.write(block.read() | tensors)


class Scope:
    """Makes the weights of one network and keeps them under their checkpoint names.

    A tensor's first value depends on the seed and its name alone. Two networks with different
    names therefore start different, and one built twice under a name, as a target is, starts equal.
    With `members`, all that is declared in it is stacked for that many networks.
    """

    def __init__(
        self, seed: int, name: str, blocks: Blocks | None = None, members: int | None = None
    ) -> None:
        self.seed, self.name, self.members = seed, name, members
        self.blocks: Blocks = {} if blocks is None else blocks

    @property
    def member(self) -> int:
        """Whose weights are being read, where members run one at a time."""
        return 0

    def __truediv__(self, name: str) -> Scope:
        inner = copy.copy(self)
        inner.name = f"{self.name}/{name}"
        return inner

    def declare(
        self, params: Mapping[str, Param], members: int | None = None, trainable: bool = True
    ) -> Weights:
        """Make this scope's tensors. It can be done once.

        With `members`, they are stacked for that many networks, named `0`, `1` and so on.
        """
        if params and f"{self.name}:0" in self.blocks:
            raise InputError(
                f"The weights of {self.name} are declared twice. Give each network its own name."
            )
        members = members or self.members
        count = (members or 1) * sum(math.prod(param.shape) for param in params.values())
        sizes().add_weights(self.name, count)
        widths = [param.shape[-1] for name, param in params.items() if name.endswith("kernel")]
        sizes().set_activations(self.name, (members or 1) * sum(widths))

        def first_value(path: str, param: Param) -> np.ndarray:
            return param.start(generator(self.seed, f"init/{self.name}/{path}"), param.shape)

        values = {
            name: np.stack([first_value(f"{k}/{name}", param) for k in range(members)])
            if members
            else np.asarray(first_value(name, param))
            for name, param in params.items()
        }
        small = {n: v for n, v in values.items() if v.size <= PACKED_SIZE * (members or 1)}
        groups = [small, *({name: value} for name, value in values.items() if name not in small)]
        blocks = [Block(group, members, trainable) for group in groups if group]
        self.blocks.update({f"{self.name}:{i}": block for i, block in enumerate(blocks)})
        return Weights(blocks)


class MemberScope(Scope):
    """For layers that cannot be batched over stacked weights, such as convolutions and Keras's.

    It stacks weights for several members, but reads and writes those of one at a time.
    """

    def __init__(self, scope: Scope, members: int) -> None:
        super().__init__(scope.seed, scope.name, scope.blocks, members)
        self._chosen = [0]  # inner scopes share the list

    @property
    def member(self) -> int:
        return self._chosen[0]

    def in_turn(self, count: int | None = None) -> Iterator[int]:
        """Choose each member, or the first `count`, one after another."""
        for member in range(count or self.members or 1):
            self._chosen[0] = member
            yield member

    def declare(
        self, params: Mapping[str, Param], members: int | None = None, trainable: bool = True
    ) -> Weights:
        return _MemberWeights(super().declare(params, members, trainable), self)


class _MemberWeights(Weights):
    def __init__(self, stacked: Weights, scope: Scope) -> None:
        self._stacked, self._scope = stacked, scope

    def __call__(self) -> Tensors:
        return {name: tensor[self._scope.member] for name, tensor in self._stacked().items()}

    def write(self, tensors: Tensors) -> None:
        old, place = self._stacked(), [[self._scope.member]]
        self._stacked.write(
            {n: tf.tensor_scatter_nd_update(old[n], place, x[None]) for n, x in tensors.items()}
        )


def trainable(blocks: Blocks) -> list[tf.Variable]:
    """The variables that take a gradient."""
    return [block.variable for block in blocks.values() if block.variable.trainable]


def counter() -> tf.Variable:
    """A count that starts at 0. It is int64, since int32 variables stay off the GPU."""
    return tf.Variable(0, dtype=tf.int64, trainable=False)


def soft_update(target: Blocks, online: Blocks, tau: float | tf.Tensor) -> None:
    """Move each target weight the share `tau` of the way to the online one of its name."""

    def move() -> None:
        for name, block in target.items():
            block.variable.assign_add(tau * (online[name].variable - block.variable))

    fused(move)


def first_misfit(
    needed: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[str, Any, Any] | None:
    """The first tensor whose shapes differ: its name, and each shape or "absent"."""
    for name in [*needed, *given]:
        if needed.get(name) != given.get(name):
            return name, needed.get(name, "absent"), given.get(name, "absent")
    return None


class VariableState:
    """Makes a set of blocks and plain variables `Stateful`.

    Attributes:
        named: The variables behind all of them.
    """

    def __init__(self, variables: Variables) -> None:
        self._blocks = [(k.rpartition(":")[0], v) for k, v in variables.items() if type(v) is Block]
        self._plain = {k: v for k, v in variables.items() if not isinstance(v, Block)}
        self.named = {k: v.variable if isinstance(v, Block) else v for k, v in variables.items()}

    def state(self) -> State:
        """The values by name."""
        arrays = {name: np.asarray(variable.numpy()) for name, variable in self._plain.items()}
        for scope, block in self._blocks:
            arrays |= prefixed(scope, block.arrays())
        return State(arrays)

    def restore(self, state: State) -> None:
        """Take the values from `state`, which must have the same names and shapes."""
        stored = {name: array.shape for name, array in state.arrays.items()}
        needed = {name: tuple(variable.shape) for name, variable in self._plain.items()}
        for scope, block in self._blocks:
            needed |= prefixed(scope, block.shapes())
        if misfit := first_misfit(needed, stored):
            name, here, there = misfit
            raise InputError(
                f"The stored networks do not fit these settings: {name} is {there} there and "
                f"{here} here. Use the network and normalisation settings that `tfddpg inspect` "
                "shows for it."
            )
        for name, variable in self._plain.items():
            variable.assign(state.arrays[name])
        for scope, block in self._blocks:
            block.assign(under(scope, state.arrays))

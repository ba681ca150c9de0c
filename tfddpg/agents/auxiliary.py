"""An extra loss or an intrinsic reward of the user's own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.network import Network
from tfddpg.nn.weights import Blocks, Scope
from tfddpg.ops.normalisers import RunningMeanStd
from tfddpg.runtime.backend import tf


class Auxiliary:
    """A subclass has `loss(batch)`, `reward(batch)` or both, which run in the graph.

    `loss` gives one number for the `Batch` of each update. `reward` gives a number for each step
    as it is collected, which is added to the task's. `build` makes the weights and the state with
    the methods here, which see that they are trained, saved and resumed.

    Attributes:
        joins: "actor" or "critic" adds the loss to that network's, so that it trains that network
            too. With None it trains only the auxiliary's own weights.
        learning_rate: Adam's step size for those.
        config: The run's settings.
        networks: The algorithm's, as its page in the manual lists them.
        action_size: The length of `batch.action`.
    """

    joins: str | None = None
    learning_rate: float = 1e-3

    config: Any
    networks: Any
    action_size: int
    _preprocessor: Any
    _scope: Scope
    _trained: Blocks
    _stored: dict[str, Any]
    _log: Callable[[str, tf.Tensor], None]

    def build(self) -> None:
        """Make the weights and the state. It is called once, before training."""

    def network(
        self, name: str, widths: Sequence[int], outputs: int, *, trainable: bool = True
    ) -> Network:
        """A network from `batch.observation` to [B, outputs], with an encoder of its own."""
        if not isinstance(self._preprocessor, Preprocessor):
            raise InputError(
                f"{type(self).__name__} asks for a network over a single agent's observations, but "
                'this is a team. Use self.mlp on batch.observation["group0/vector"].'
            )
        role = (self._scope / name).name
        network = Network(role, self._preprocessor, self.config, outputs, widths=widths)
        self._keep(name, network.weights, trainable)
        return network

    def mlp(
        self, name: str, inputs: int, widths: Sequence[int], outputs: int, *, trainable: bool = True
    ) -> MLP:
        """Dense layers from [B, inputs] to [B, outputs]."""
        scope = Scope(self._scope.seed, (self._scope / name).name)
        mlp = MLP(scope, inputs, widths, outputs, self.config)
        self._keep(name, scope.blocks, trainable)
        return mlp

    def variable(self, name: str, initial: Any) -> tf.Variable:
        """State that you change yourself, with `assign`. It is float32 or int64."""
        value = np.asarray(initial)
        dtype = tf.float32 if value.dtype.kind == "f" else tf.int64
        variable = tf.Variable(tf.cast(value, dtype), trainable=False)
        self._keep(name, {(self._scope / name).name: variable}, False)
        return variable

    def running_mean_std(self, name: str, size: int) -> RunningMeanStd:
        """The running mean and variance of [N, size] rows."""
        moments, home = RunningMeanStd(size), (self._scope / name).name
        self._keep(name, {f"{home}/{n}": x for n, x in moments.variables.items()}, False)
        return moments

    def log(self, tag: str, value: tf.Tensor) -> None:
        """Plot the mean of a tensor in TensorBoard. Call it inside `loss` or `reward`."""
        self._log(tag, value)

    def _keep(self, name: str, variables: dict[str, Any], trainable: bool) -> None:
        if variables.keys() & self._stored.keys():
            raise InputError(f"{type(self).__name__} makes {name!r} twice. Give each its own name.")
        self._stored |= variables
        if trainable:
            self._trained |= variables

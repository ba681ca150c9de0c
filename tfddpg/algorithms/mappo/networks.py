"""The layers of a group's actors or critics, and the scale on which critics learn."""

from collections.abc import Mapping, Sequence

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.team.networks import Parts
from tfddpg.nn.gru import GRU
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Param, Scope, Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.normalisers import Moments

LEAST_VARIANCE = 1e-2


class Tower:
    """Dense layers, any GRUs, and a linear output. A state is the GRUs' side by side."""

    def __init__(
        self,
        scope: Scope,
        inputs: int,
        widths: Sequence[int],
        outputs: int,
        gain: float,
        config: MAPPOConfig,
        extra: Mapping[str, Param] | None = None,
    ) -> None:
        self._blocks, self._head_scope = scope.blocks, scope / "head"
        self._body = MLP(
            scope, inputs, widths, 0, config, output_gain=1.0 if config.ortho_init else None
        )
        self._grus, size = [], (inputs, *widths)[-1]
        for layer in range(config.gru_layers * config.recurrent):
            self._grus.append(GRU(scope / f"gru{layer}", size, [], config.gru_size, config))
            size = config.gru_size
        self.state_size = sum(gru.size for gru in self._grus)
        bound, ortho = gain * size**-0.5, gain if config.ortho_init else None
        self.head = MLP(
            self._head_scope, size, [], outputs, config, bound, output_gain=ortho, extra=extra
        )

    def __call__(
        self, parts: Parts, state: tf.Tensor | None = None, fresh: tf.Tensor | None = None
    ) -> Tensors:
        """The [P, L * N, ...] `output`, the extra tensors, and any `state` after each step.

        Args:
            state: [P, N, state_size] before the first of `L` steps.
            fresh: [P, L, N] bool. The state is cleared before this step. None means one step.
        """
        x, states = self._body(parts), []
        before = tf.split(state, len(self._grus), axis=-1) if self._grus else []
        for gru, own in zip(self._grus, before, strict=True):
            states.append(x := gru.step(x, own) if fresh is None else gru.unroll(x, own, fresh))
        return self.head.in_detail(x) | ({"state": tf.concat(states, axis=-1)} if states else {})

    def rescale(self, factor: tf.Tensor, offset: tf.Tensor) -> None:
        """Change the last layer so that each member's one output becomes `factor * it + offset`."""
        old = self.head.read()
        kernel, bias = old["output/kernel"], old["output/bias"]
        factor, offset = tf.reshape(factor, bias.shape), tf.reshape(offset, bias.shape)
        new = {"output/kernel": kernel * factor[..., None], "output/bias": bias * factor + offset}
        for name, block in self._blocks.items():
            if name.startswith(f"{self._head_scope.name}:"):
                block.write(new)


class ValueScale:
    """The mean and spread of each critic's [..., P] returns (van Hasselt et al. 2016)."""

    def __init__(self, critic: Tower, members: int | None, kind: str) -> None:
        self._critic, self._members, self._kind = critic, members or 1, kind
        self._moments = Moments(self._members, apart=True)
        self.variables = self._moments.variables if kind != "none" else {}

    def _mean_and_spread(self) -> tuple[tf.Tensor, tf.Tensor]:
        spread = tf.sqrt(tf.maximum(self._moments.variance, LEAST_VARIANCE))
        return tf.cast(self._moments.mean, tf.float32), tf.cast(spread, tf.float32)

    def to_returns(self, outputs: tf.Tensor) -> tf.Tensor:
        """What a critic's outputs stand for."""
        mean, spread = self._mean_and_spread()
        return outputs * spread + mean

    def to_outputs(self, returns: tf.Tensor) -> tf.Tensor:
        """The inverse of `to_returns`."""
        mean, spread = self._mean_and_spread()
        return (returns - mean) / spread

    def update(self, returns: tf.Tensor, real: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """Take in the returns that `real` marks. Gives what the critic's `outputs` have become."""
        if self._kind == "none":
            return outputs
        old_mean, old_spread = self._mean_and_spread()
        self._moments.update(*(tf.reshape(x, [-1, self._members]) for x in (returns, real)))
        if self._kind == "running":
            return outputs
        mean, spread = self._mean_and_spread()
        factor, offset = old_spread / spread, (old_mean - mean) / spread
        self._critic.rescale(factor, offset)
        return outputs * factor + offset

"""MAPPO's actors and critics, and the scale on which critics learn."""

from collections.abc import Mapping
from typing import NamedTuple

from tfddpg.agents.team import Encoders, Parts
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.nn.gru import GRU
from tfddpg.nn.network import TorsoAndHead
from tfddpg.nn.team_inputs import TeamPreprocessor
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops.actions import BoxActions, action_size
from tfddpg.ops.normalisers import RunningMeanStd
from tfddpg.runtime.backend import tf

LEAST_VARIANCE = 1e-2


class GroupNetwork:
    """A torso, any GRUs, and a head, for one group. A state is the GRUs' side by side."""

    def __init__(
        self,
        scope: Scope,
        role: str,
        inputs: int,
        outputs: int,
        gain: float,
        config: MAPPOConfig,
        extra: Mapping[str, Param] | None = None,
    ) -> None:
        widths = config.critic_widths if role == "critic" else config.net_arch
        torso_gain, head_gain = (1.0, gain) if config.ortho_init else (None, None)
        self._torso = TorsoAndHead(scope, role, inputs, widths, 0, config, output_gain=torso_gain)
        self._grus, size = [], self._torso.latent_size
        for layer in range(config.gru_layers if config.recurrent else 0):
            self._grus.append(GRU(scope / f"gru{layer}", size, [], config.gru_size, config))
            size = config.gru_size
        self.state_size = sum(gru.size for gru in self._grus)
        self._head = TorsoAndHead(
            scope / "head",
            role,
            size,
            None,
            outputs,
            config,
            output_bound=gain * size**-0.5,
            output_gain=head_gain,
            extra=lambda _: extra or {},
        )

    def __call__(
        self,
        parts: Parts,
        state: tf.Tensor | None = None,
        fresh: tf.Tensor | None = None,
        training: bool = False,
    ) -> Tensors:
        """The [P, L * N, ...] `output`, the extra tensors, and any `state` after each step.

        Args:
            state: [P, N, state_size] before the first of `L` steps.
            fresh: [P, L, N] bool. The state is cleared before this step. None means one step.
        """
        x, states = self._torso(parts, training)["output"], []
        before = tf.split(state, len(self._grus), axis=-1) if self._grus else []
        for gru, own in zip(self._grus, before, strict=True):
            states.append(x := gru.step(x, own) if fresh is None else gru.unroll(x, own, fresh))
        return self._head(x, training) | ({"state": tf.concat(states, axis=-1)} if states else {})

    def rescale(self, factor: tf.Tensor, offset: tf.Tensor) -> None:
        """Change the last layer so that each member's one output becomes `factor * it + offset`."""
        weights = self._head.mlp.read
        kernel, bias = (weights()[name] for name in ("output/kernel", "output/bias"))
        factor, offset = tf.reshape(factor, bias.shape), tf.reshape(offset, bias.shape)
        weights.write(
            {"output/kernel": kernel * factor[..., None], "output/bias": bias * factor + offset}
        )


class TeamNetworks:
    """All actors, or all critics: the encoders, and a `GroupNetwork` for each group."""

    def __init__(
        self,
        role: str,
        preprocessor: TeamPreprocessor,
        config: MAPPOConfig,
    ) -> None:
        self.encoders, self.groups = Encoders(role, preprocessor, config), {}
        for group in preprocessor.spec.groups:
            name, means = group.name, BoxActions(group.action).size
            common = self.encoders.scopes[name], role, self.encoders.sizes[name]
            if role == "critic":
                self.groups[name] = GroupNetwork(*common, 1, 1.0, config)
                continue
            extra = {"log_std": Param((1, means), constant(config.log_std_init))} if means else {}
            outputs = action_size(group.action)
            self.groups[name] = GroupNetwork(*common, outputs, config.actor_gain, config, extra)

    def __call__(
        self,
        observation: Tensors,
        states: Tensors | None = None,
        fresh: Tensors | None = None,
        training: bool = False,
    ) -> dict[str, Tensors]:
        """What each group's network makes of [L * N, ...] observations. The rest is by group."""
        parts, states, fresh = self.encoders(observation, training), states or {}, fresh or {}
        return {
            name: network(parts[name], states.get(name), fresh.get(name), training)
            for name, network in self.groups.items()
        }


class Networks(NamedTuple):
    """A team's."""

    actor: TeamNetworks
    critic: TeamNetworks


class ValueNormaliser:
    """The mean and spread of each critic's [..., P] returns (van Hasselt et al. 2016)."""

    def __init__(self, critic: GroupNetwork, members: int | None, kind: str) -> None:
        self._critic, self._members, self._kind = critic, members or 1, kind
        self._moments = RunningMeanStd(self._members, apart=True)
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

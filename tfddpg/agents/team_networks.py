"""Networks with an optional memory for each group of a team, and a policy that runs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.agents.action_head import swap
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.team import Encoders, Parts, flags
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.gru import GRU
from tfddpg.nn.network import TorsoAndHead
from tfddpg.nn.team_inputs import ACTING, TeamPreprocessor
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops.actions import BoxActions, action_size
from tfddpg.runtime.backend import tf


class GroupNetwork:
    """A torso, any GRUs, and a head, for one group. A state is the GRUs' side by side."""

    def __init__(
        self,
        scope: Scope,
        role: str,
        inputs: int,
        outputs: int,
        gain: float,
        config: Any,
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
        config: Any,
    ) -> None:
        self.encoders, self.groups = Encoders(role, preprocessor, config), {}
        for group in preprocessor.spec.groups:
            name, means = group.name, BoxActions(group.action).size
            common = self.encoders.scopes[name], role, self.encoders.sizes[name]
            if role == "critic":
                self.groups[name] = GroupNetwork(*common, 1, config.critic_gain, config)
                continue
            extra = {"log_std": Param((1, means), constant(config.log_std_init))} if means else {}
            outputs = action_size(group.action)
            self.groups[name] = GroupNetwork(*common, outputs, config.actor_gain, config, extra)
        self.weights = self.encoders.blocks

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


class TeamPolicy(BasePolicy):
    """Its memory is the GRUs' `GROUP/state`. That of an agent that is not acting is cleared, so
    one that joins starts afresh.
    """

    def __init__(self, spec: EnvSpec, config: Any, *, scaled: bool = True) -> None:
        self.team_preprocessor = preprocessor = config.preprocessor(spec)
        self.actors = TeamNetworks("actor", preprocessor, config)
        blocks, convolves = self.actors.encoders.blocks, self.actors.encoders.convolves
        super().__init__(spec, config, preprocessor, blocks, convolves=convolves, scaled=scaled)
        self.has_memory |= config.recurrent

    def initial_memory(self, size: int) -> Arrays:
        return {
            f"{name}/state": np.zeros((size, self.heads[name].players, own.state_size), "float32")
            for name, own in self.actors.groups.items()
            if own.state_size
        }

    def run(self, inputs: Tensors, memory: Tensors) -> tuple[dict[str, Tensors], Tensors]:
        """What each group's network gives, and the memory that follows."""
        states = {name.removesuffix("/state"): swap(x) for name, x in memory.items()}
        results = self.actors(self.normalise(inputs), states)
        return results, {
            f"{name}/state": swap(results[name]["state"] * flags(inputs, name, ACTING)[..., None])
            for name in states
        }

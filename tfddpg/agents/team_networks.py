"""Networks with an optional memory for each group of a team, and a policy that runs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.agents.action_head import swap
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.team import Encoders, flags
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.gru import GRU
from tfddpg.nn.network import Stack, TorsoAndHead
from tfddpg.nn.team_inputs import ACTING, TeamPreprocessor
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops.actions import BoxActions, action_size


def _stack(
    scope: Scope, role: str, inputs: int, outputs: int, config: Any, extra: Mapping[str, Param]
) -> Stack:
    """A torso, any GRUs and a head, in the order of MAPPO's own code."""
    is_critic = role == "critic"
    widths = config.critic_widths if is_critic else config.net_arch
    gain = config.critic_gain if is_critic else config.actor_gain
    torso_gain, head_gain = (1.0, gain) if config.ortho_init else (None, None)
    torso = TorsoAndHead(scope, role, inputs, widths, 0, config, output_gain=torso_gain)
    grus, size = [], torso.latent_size
    for layer in range(config.gru_layers if config.recurrent else 0):
        grus.append(GRU(scope / f"gru{layer}", size, [], config.gru_size, config))
        size = config.gru_size
    start = {"output_bound": gain * size**-0.5, "output_gain": head_gain}
    head = TorsoAndHead(
        scope / "head", role, size, None, outputs, config, extra=lambda _: extra, **start
    )
    return Stack(torso, *grus, head)


class TeamNetworks:
    """All actors, or all critics: the encoders, and a `Stack` for each group."""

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
                self.groups[name] = _stack(*common, 1, config, {})
                continue
            extra = {"log_std": Param((1, means), constant(config.log_std_init))} if means else {}
            outputs = action_size(group.action)
            self.groups[name] = _stack(*common, outputs, config, extra)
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

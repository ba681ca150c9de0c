"""The stacked networks of the ported `MADDPG`, seen one agent at a time."""

from typing import Any

import numpy as np

from tfddpg.algorithms.maddpg.learner import MADDPGLearner
from tfddpg.algorithms.maddpg.policy import MADDPGPolicy
from tfddpg.classic.arguments import numbers
from tfddpg.classic.team_arguments import GROUP, TeamSizes, team_inputs
from tfddpg.core.records import under
from tfddpg.core.spaces import Arrays
from tfddpg.nn.weights import Blocks, Tensors, VariableState
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled


class Networks:
    """Runs all agents' networks on plain arrays. Actions are in the environment's units."""

    def __init__(self, policy: MADDPGPolicy, learner: MADDPGLearner, sizes: TeamSizes) -> None:
        self._policy, self.learner, self.sizes = policy, learner, sizes
        self._act = Compiled(lambda seen, noise: [self.actions(seen, noise)], "act")

    def _inputs(self, seen: Any) -> Tensors:
        inputs = team_inputs(self._policy, seen, seen, np.ones(seen.shape[:2], bool))
        return self._policy.normalise(tf.nest.map_structure(tf.convert_to_tensor, inputs))

    def actions(self, seen: Any, noise: Any, *, target: bool = False) -> tf.Tensor:
        """[N, B, A] for [B, N, S] observations, as operations that a gradient tape can follow."""
        actors, inputs = (
            self.learner.targets.actor if target else self.learner.networks.actor,
            self._inputs(seen),
        )
        outputs = actors(inputs)[GROUP]
        if self.sizes.discrete:
            return actors.choose({GROUP: outputs + noise}, inputs)[GROUP]
        return tf.cast(self.sizes.box.to_units(tf.tanh(outputs) + noise), tf.float32)

    def act(self, seen: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The actors' `actions`, compiled."""
        return self._act(seen, noise)[0]

    def values(self, full: Any, action: Any, *, target: bool) -> tf.Tensor:
        """[N, B] values for everyone's observations and actions."""
        sizes, critics = (
            self.sizes,
            self.learner.targets.critic if target else self.learner.networks.critic,
        )
        batch = len(full)
        seen = numbers(
            np.reshape(full, (batch, -1)), (batch, sizes.agents * sizes.seen), "obs_full"
        )
        taken = sizes.actions(action, batch).reshape(batch, sizes.agents, -1).swapaxes(0, 1)
        inputs = self._inputs(seen.reshape(batch, sizes.agents, -1))
        return critics(critics.encoders(inputs), {GROUP: tf.constant(taken)})[GROUP][0]


class _OneNetwork:
    def __init__(self, networks: Networks, agent: int, blocks: Blocks, target: bool) -> None:
        self._networks, self._agent, self._blocks, self._target = networks, agent, blocks, target

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """The team's variables. Unless it is shared, row `i` of each is agent `i`'s network."""
        return [block.variable for block in self._blocks.values()]

    def state_dict(self) -> Arrays:
        """A copy of this agent's weights, by name."""
        arrays = under(GROUP, VariableState(self._blocks).state().arrays)
        own = {}
        for name, array in arrays.items():
            path = name.split("/")[1:]
            if str(self._agent) in path or not any(map(str.isdigit, path)):
                own["/".join(part for part in path if not part.isdigit())] = array
        return own


class OneActor(_OneNetwork):
    """One agent's actor."""

    def __call__(self, obs: Any) -> tf.Tensor:
        """Its [A] action for an [S] observation, or [B, A] for [B, S]."""
        sizes, batch = self._networks.sizes, np.shape(obs)[:-1][:1]
        seen = numbers(obs, (*batch, sizes.seen), "obs").reshape(-1, 1, sizes.seen)
        actions = self._networks.actions(
            seen.repeat(sizes.agents, axis=1), 0.0, target=self._target
        )
        return actions[self._agent] if batch else actions[self._agent, 0]


class OneCritic(_OneNetwork):
    """One agent's critic."""

    def __call__(self, obs_full: Any, action: Any) -> tf.Tensor:
        """Its [B, 1] values for everyone's [B, N * S] observations and [B, N * A] actions."""
        return self._networks.values(obs_full, action, target=self._target)[self._agent, :, None]


class Member:
    """An agent's `actor`, `critic`, `target_actor` and `target_critic`."""

    def __init__(self, networks: Networks, agent: int) -> None:
        own = networks.learner
        self.actor = OneActor(networks, agent, own.networks.actor.encoders.blocks, False)
        self.target_actor = OneActor(networks, agent, own.targets.actor.encoders.blocks, True)
        self.critic = OneCritic(networks, agent, own.networks.critic.encoders.blocks, False)
        self.target_critic = OneCritic(networks, agent, own.targets.critic.encoders.blocks, True)

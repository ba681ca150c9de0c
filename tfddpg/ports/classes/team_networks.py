"""The stacked networks of the ported `MADDPG`, seen one agent at a time."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfddpg.algorithms.maddpg.learner import MADDPGLearner
from tfddpg.algorithms.maddpg.policy import MADDPGPolicy
from tfddpg.core.spaces import Arrays
from tfddpg.nn.weights import Blocks, Tensors
from tfddpg.ports.classes.arguments import numbers
from tfddpg.ports.classes.team_arguments import GROUP, TeamSizes, team_inputs
from tfddpg.ports.classes.team_optimisers import OneOptimiser, Rates
from tfddpg.ports.classes.team_weights import AgentTensors
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled


class Networks:
    """Runs all agents' networks on plain arrays. Actions are in the environment's units.

    Args:
        noise: From a scale and the size of a batch to [N, B, A] numbers.
    """

    def __init__(
        self,
        policy: MADDPGPolicy,
        learner: MADDPGLearner,
        sizes: TeamSizes,
        noise: Callable[[float, int], np.ndarray],
    ) -> None:
        self._policy, self.learner, self.sizes, self.noise = policy, learner, sizes, noise
        config = learner.config
        rates = config.learning_rate, config.critic_learning_rate or config.learning_rate
        self.rates = {
            role: Rates(learner.optimisers[f"{role}_adam"].adams[0], rate)  # type: ignore[arg-type]
            for role, rate in zip(("actor", "critic"), rates, strict=True)
        }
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
        return AgentTensors(self._blocks, self._agent).read()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take the weights that `state_dict` gave, for any agent's network of this kind."""
        own = AgentTensors(self._blocks, self._agent)
        own.write(own.checked(state_dict))


class OneActor(_OneNetwork):
    """One agent's actor."""

    def __call__(self, obs: Any) -> tf.Tensor:
        """Its [A] action for an [S] observation, or [B, A] for [B, S]."""
        return self.with_noise(obs, 0.0)

    def with_noise(self, obs: Any, noise: float) -> tf.Tensor:
        """The same with exploration."""
        networks, batch = self._networks, np.shape(obs)[:-1][:1]
        sizes = networks.sizes
        seen = numbers(obs, (*batch, sizes.seen), "obs").reshape(-1, 1, sizes.seen)
        drawn = networks.noise(noise, len(seen))
        actions = networks.actions(seen.repeat(sizes.agents, axis=1), drawn, target=self._target)
        return actions[self._agent] if batch else actions[self._agent, 0]


class OneCritic(_OneNetwork):
    """One agent's critic."""

    def __call__(self, obs_full: Any, action: Any) -> tf.Tensor:
        """Its [B, 1] values for everyone's [B, N * S] observations and [B, N * A] actions."""
        return self._networks.values(obs_full, action, target=self._target)[self._agent, :, None]


class Member:
    """An agent's `actor`, `critic`, `target_actor` and `target_critic`, and its optimisers."""

    def __init__(self, networks: Networks, agent: int) -> None:
        own = networks.learner
        self.actor = OneActor(networks, agent, own.networks.actor.encoders.blocks, False)
        self.target_actor = OneActor(networks, agent, own.targets.actor.encoders.blocks, True)
        self.critic = OneCritic(networks, agent, own.networks.critic.encoders.blocks, False)
        self.target_critic = OneCritic(networks, agent, own.targets.critic.encoders.blocks, True)
        self.actor_optimizer = OneOptimiser(networks.rates["actor"], agent)
        self.critic_optimizer = OneOptimiser(networks.rates["critic"], agent)

    def act(self, obs: Any, noise: float = 0.0, batch: bool = True) -> tf.Tensor:
        """Its actor's [A] action for an [S] observation, or [B, A] for [B, S]."""
        return self.actor.with_noise(obs, noise)

    def target_act(self, obs: Any, batch: bool = True) -> tf.Tensor:
        """The same by its target actor, without noise."""
        return self.target_actor(obs)

"""DDPG's policy: the actor, plus noise while exploring."""

import numpy as np

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import ActorModel
from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.core.records import Decision
from tfddpg.core.seeding import Draws
from tfddpg.core.spaces import Arrays, EnvSpec
from tfddpg.ops.noise import ornstein_uhlenbeck


class NoisyPolicy(HeadPolicy):
    """Ornstein-Uhlenbeck noise lives in the memory, so each episode's starts at zero."""

    def __init__(self, spec: EnvSpec, config: DDPGConfig, actor: ActorModel) -> None:
        super().__init__(
            spec, config, actor.encoder, actor.head, actor.encoder.blocks | actor.blocks
        )
        self._config = config
        self._normal = Draws(config.seed, "noise", self.actions.size)

    def initial_memory(self, size: int) -> Arrays:
        if self._config.noise == "ou":
            return {"noise": np.zeros((size, self.actions.size), np.float32)}
        return {}

    def choose(self, inputs: Arrays, memory: Arrays, tick: int, explore: bool) -> Decision:
        action = np.tanh(self.output(inputs))
        if not explore:
            return self.decide(action, memory)
        config, normal = self._config, self._normal.at(tick, len(action))
        if config.noise == "ou":
            noise = ornstein_uhlenbeck(
                memory["noise"], normal, theta=config.noise_theta, sigma=config.noise_sigma
            )
            memory = {"noise": noise}
        else:
            noise = config.noise_sigma * normal
        return self.decide(self.actions.nearest(action + noise), memory)

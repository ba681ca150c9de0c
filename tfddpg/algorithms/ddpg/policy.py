"""DDPG's policy: the actor, plus noise while exploring."""

import numpy as np

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import ActorModel
from tfddpg.algorithms.shared.box_policy import BoxPolicy
from tfddpg.core.records import Decision
from tfddpg.core.seeding import Draws
from tfddpg.core.spaces import Arrays, EnvSpec
from tfddpg.ops.noise import ornstein_uhlenbeck


class NoisyPolicy(BoxPolicy):
    """Ornstein-Uhlenbeck noise lives in the memory, so each episode's starts at zero."""

    def __init__(self, spec: EnvSpec, config: DDPGConfig, actor: ActorModel) -> None:
        variables = actor.encoder.blocks | actor.blocks
        super().__init__(spec, config, actor.encoder, actor.head, variables)
        self._config = config
        self._normal = Draws(config.seed, "noise", self.box.size)
        self._uniform = Draws(config.seed, "warmup", self.box.size, uniform=True)
        at_random = config.warmup == "uniform" and not config.init_from
        self._random_steps = config.learning_starts if at_random else 0

    def initial_memory(self, size: int) -> Arrays:
        if self._config.noise == "ou":
            return {"noise": np.zeros((size, self.box.size), np.float32)}
        return {}

    def act(self, inputs: Arrays, memory: Arrays, tick: int, mode: str) -> Decision:
        size = len(next(iter(inputs.values())))
        if mode == "train" and tick * size < self._random_steps:
            return self.decide(self._uniform.at(tick, size), memory)
        action = np.tanh(self.output(inputs))
        if mode == "greedy":
            return self.decide(action, memory)
        config, normal = self._config, self._normal.at(tick, size)
        if config.noise == "ou":
            noise = ornstein_uhlenbeck(
                memory["noise"], normal, theta=config.noise_theta, sigma=config.noise_sigma
            )
            memory = {"noise": noise}
        else:
            noise = config.noise_sigma * normal
        return self.decide(np.minimum(np.maximum(action + noise, -1), 1), memory)

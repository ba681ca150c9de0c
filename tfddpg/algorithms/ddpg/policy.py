"""DDPG's policy: a = mu(s) + noise while exploring, and mu(s) otherwise."""

import numpy as np

from tfddpg.agents.actor_policy import Choice
from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import Actor
from tfddpg.core.spaces import Arrays
from tfddpg.ops.arrays import Array
from tfddpg.ops.noise import ornstein_uhlenbeck
from tfddpg.parts import EnvSpec, WarmUpPolicy, factor_at, ops_for


class DDPGPolicy(WarmUpPolicy):
    """Ornstein-Uhlenbeck noise lives in the memory, so each episode's starts at zero."""

    def __init__(self, spec: EnvSpec, config: DDPGConfig, actor: Actor) -> None:
        super().__init__(spec, config, actor)
        self._sigma = np.array(config.noise_sigma, np.float32)

    def initial_memory(self, size: int) -> Arrays:
        drifts = self.config.noise == "ou"
        noise = {"noise": np.zeros((size, self.head.size), np.float32)} if drifts else {}
        return super().initial_memory(size) | noise

    def choose(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Choice:
        """The actor's action, with noise unless the mode is greedy."""
        output = self.run(inputs, memory)["output"]
        xp, envs = ops_for(output), output.shape[0]
        action = xp.tanh(output)
        if mode == "greedy":
            return action, memory
        config = self.config
        normal = self.head.pink_noise(config.noise_hold, tick, envs, "noise")
        factor = factor_at(config.noise_schedule, self.steps(tick, envs), config.last_step)
        sigma = factor * self._sigma
        if config.noise == "ou":
            noise = ornstein_uhlenbeck(
                memory["noise"], normal, theta=config.noise_theta, sigma=sigma
            )
            memory = memory | {"noise": noise}
        else:
            noise = sigma * normal
        return xp.clip(action + noise, -1.0, 1.0), memory

"""DDPG's policy: the actor, plus noise while exploring."""

import numpy as np

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import ActorModel
from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.algorithms.shared.warm_up import Choice, WarmUp
from tfddpg.core.records import Decision
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import BoxActions
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.noise import Noise, ornstein_uhlenbeck
from tfddpg.ops.schedules import factor_at


class NoisyPolicy(HeadPolicy):
    """Ornstein-Uhlenbeck noise lives in the memory, so each episode's starts at zero."""

    def __init__(self, spec: EnvSpec, config: DDPGConfig, actor: ActorModel) -> None:
        layout, variables = Preprocessor.of(spec.solo, config), actor.encoder.blocks | actor.blocks
        super().__init__(spec, config, layout, actor.encoder, actor.head, variables)
        self.actions = BoxActions(spec.solo.action)
        self._config, self._warm_up = config, WarmUp(spec.solo.action, config)
        self._normal = Noise(config.seed, "noise", self.actions.size)
        self._sigma = np.array(config.noise_sigma, np.float32)

    def initial_memory(self, size: int) -> Arrays:
        if self._config.noise == "ou":
            return {"noise": np.zeros((size, self.actions.size), np.float32)}
        return {}

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Decision:
        """Choose actions."""
        return self._warm_up.decide(
            inputs, memory, tick, mode, lambda: self._choose(inputs, memory, tick, mode)
        )

    def _choose(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Choice:
        output = self.run(inputs, memory)["output"]
        action = ops_for(output).tanh(output)
        if mode == "greedy":
            return action, memory
        config, normal = self._config, self._normal.at(tick, action.shape[0])
        steps = share.steps(tick, action.shape[0])
        sigma = factor_at(config.noise_schedule, steps, config.last_step) * self._sigma
        if config.noise == "ou":
            noise = ornstein_uhlenbeck(
                memory["noise"], normal, theta=config.noise_theta, sigma=sigma
            )
            memory = {"noise": noise}
        else:
            noise = sigma * normal
        return self.actions.nearest(action + noise), memory

"""An intrinsic reward of your own: curiosity by random network distillation (Burda et al. 2019).

In MountainCar-v0 every step costs 1 until the car reaches the flag, which random play never does.
Plain PPO therefore sees the same return for whatever it tries.

    python examples/curiosity.py [SEED] [STEPS]
"""

import sys

import tfddpg
from tfddpg.parts import tf

SETTINGS = {
    "num_envs": 16,
    "n_steps": 128,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": 1e-3,
    "normalize_observations": True,
    "normalize_rewards": True,
    "eval_every": 0,
}


class Curiosity(tfddpg.Auxiliary):
    """A predictor learns to imitate a fixed random network. Its error shows what is new."""

    learning_rate = 1e-3
    scale = 0.5

    def build(self):
        self.target = self.network("target", [64], 16, trainable=False)
        self.predictor = self.network("predictor", [64, 64], 16)
        self.errors = self.running_mean_std("errors", 1)

    def error(self, observation):
        return tf.reduce_mean(tf.square(self.predictor(observation) - self.target(observation)), 1)

    def loss(self, batch):
        return tf.reduce_mean(batch.weight * self.error(batch.next_observation))

    def reward(self, batch):
        """The error in standard deviations from its mean, so that its size needs no tuning."""
        error = tf.math.log(self.error(batch.next_observation))[:, None]
        self.errors.update(error, batch.weight > 0)
        return self.scale * self.errors.standardise(error)[:, 0]


def main(seed=0, steps=200_000):
    for name, models in {"plain": {}, "curious": {"auxiliary": Curiosity}}.items():
        folder = f"models_ppo/MountainCar-{name}-seed{seed}"
        agent = tfddpg.train(
            "ppo",
            "MountainCar-v0",
            steps=steps,
            seed=seed,
            dir=folder,
            config=SETTINGS,
            models=models,
        )
        print(f"{name}: mean return {tfddpg.evaluate(agent, episodes=100).mean_return:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""An intrinsic reward of your own: curiosity by random network distillation (Burda et al. 2019).

The task is Gymnasium's FrozenLake on a map of 13x13. Its only reward is 1 at the far corner, which
random play reaches once in a hundred million episodes, so plain PPO has nothing to learn from.

    python examples/curiosity.py [SEED] [STEPS]
"""

import sys

from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import tfddpg
from tfddpg.parts import tf

SETTINGS = {
    "preset": "none",
    "env_kwargs": {"desc": generate_random_map(13, seed=0), "is_slippery": False},
    "num_envs": 16,
    "n_steps": 128,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": 1e-3,
    "ent_coef": 0.01,
    "normalize_rewards": True,
    "eval_every": 0,
}


class Curiosity(tfddpg.Auxiliary):
    """A predictor learns to imitate a fixed random network. Its error shows what is new."""

    learning_rate = 1e-3
    scale = 0.01

    def build(self):
        self.target = self.network("target", [64], 16, trainable=False)
        self.predictor = self.network("predictor", [64, 64], 16)
        self.usual = self.variable("usual", 0.0)

    def error(self, observation):
        return tf.reduce_mean(tf.square(self.predictor(observation) - self.target(observation)), 1)

    def loss(self, batch):
        return tf.reduce_mean(batch.weight * self.error(batch.next_observation))

    def reward(self, batch):
        """The error relative to its recent mean, since all errors shrink as it learns."""
        error = self.error(batch.next_observation)
        self.usual.assign(0.5 * self.usual + 0.5 * tf.reduce_mean(error))
        return self.scale * tf.sqrt(error / self.usual)


def main(seed=0, steps=200_000):
    for name, models in {"plain": {}, "curious": {"auxiliary": Curiosity}}.items():
        folder = f"models_ppo/FrozenLake-{name}-seed{seed}"
        agent = tfddpg.train(
            "ppo",
            "FrozenLake-v1",
            steps=steps,
            seed=seed,
            dir=folder,
            config=SETTINGS,
            models=models,
        )
        print(f"{name}: the return is {tfddpg.evaluate(agent, episodes=1).mean_return:g}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""An environment written in TensorFlow: 256 of them, acting and learning run as one program.

Also: tfddpg train ppo --env examples/tensorflow_env.py:Docking --num-envs 256 --set n_steps=16
"""

import gymnasium as gym
import tensorflow as tf

import tfddpg


class Docking(tfddpg.TensorFlowEnv):
    """Bring a drifting boat to rest at the origin. Each tensor has the batch as its first axis."""

    observation_space = gym.spaces.Box(-10, 10, (4,))
    action_space = gym.spaces.Box(-1, 1, (2,))
    max_episode_steps = 50

    def reset(self, key):
        return {"place": key.uniform([2], -1, 1), "speed": tf.zeros([key.size, 2])}

    def observe(self, state):
        return tf.concat([state["place"], state["speed"]], axis=1)

    def step(self, state, action, key):
        speed = 0.9 * state["speed"] + 0.2 * action + 0.01 * key.normal([2])
        place = state["place"] + 0.1 * speed
        distance = tf.norm(place, axis=1)
        docked = (distance < 0.1) & (tf.norm(speed, axis=1) < 0.3)
        return {"place": place, "speed": speed}, -distance, docked, {"docked": docked}


if __name__ == "__main__":
    settings = {"num_envs": 256, "n_steps": 16, "batch_size": 1024, "n_epochs": 4}
    settings |= {"learning_rate": 3e-3, "gamma": 0.95, "eval_every": 100_000, "log_info": "docked"}
    agent = tfddpg.train("ppo", Docking, steps=400_000, config=settings)
    print("At rest, east of the dock, it pushes with", agent.predict([1.0, 0.0, 0.0, 0.0])[0])

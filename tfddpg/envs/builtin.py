"""The built-in tasks. Importing this registers them with Gymnasium."""

from typing import NamedTuple

import gymnasium as gym


class Task(NamedTuple):
    """A built-in task."""

    entry_point: str
    max_episode_steps: int
    summary: str


TASKS = {
    "PixelReach-v0": Task(
        "tfddpg.envs.pixel_reach:PixelReach", 20, "centre a camera on a disc, from 84x84x4 pixels"
    ),
    "Battery-v0": Task("tfddpg.envs.battery:Battery", 24, "run a home battery for a day"),
    "BlindCartPole-v0": Task(
        "tfddpg.envs.blind_cartpole:BlindCartPole", 500, "CartPole with its velocities hidden"
    ),
    "TFCartPole-v0": Task("tfddpg.envs.control:cart_pole", 500, "CartPole-v1, in TensorFlow"),
    "TFPendulum-v0": Task("tfddpg.envs.control:pendulum", 200, "Pendulum-v1, in TensorFlow"),
}

for _name, _task in TASKS.items():
    gym.register(_name, _task.entry_point, max_episode_steps=_task.max_episode_steps)

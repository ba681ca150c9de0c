"""Pendulum and CartPole in TensorFlow, by the rules of Gymnasium's Pendulum-v1 and CartPole-v1."""

import math

import gymnasium as gym
import numpy as np

from tfddpg.envs.tensor.env import GymView, TensorFlowEnv
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf


class Pendulum(TensorFlowEnv):
    """Swing a rod of unit mass and length upright. The state is [B, 2]: its angle and speed."""

    max_episode_steps = 200
    MOST_SPEED, MOST_TORQUE, SECONDS = 8.0, 2.0, 0.05

    def __init__(self, g: float = 10.0) -> None:
        self.g = float(g)
        high = np.array([1, 1, self.MOST_SPEED], np.float32)
        self.observation_space = gym.spaces.Box(-high, high)
        self.action_space = gym.spaces.Box(-self.MOST_TORQUE, self.MOST_TORQUE, (1,))

    def reset(self, key: Key) -> tf.Tensor:
        return key.uniform([2], [-math.pi, -1.0], [math.pi, 1.0])

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        angle, speed = tf.unstack(state, axis=1)
        return tf.stack([tf.cos(angle), tf.sin(angle), speed], axis=1)

    def step(self, state: tf.Tensor, action: tf.Tensor, key: Key) -> tuple[tf.Tensor, ...]:
        angle, speed = tf.unstack(state, axis=1)
        torque = tf.clip_by_value(action[:, 0], -self.MOST_TORQUE, self.MOST_TORQUE)
        angle = (angle + math.pi) % (2 * math.pi) - math.pi
        cost = tf.square(angle) + 0.1 * tf.square(speed) + 0.001 * tf.square(torque)
        speed += self.SECONDS * (1.5 * self.g * tf.sin(angle) + 3 * torque)
        speed = tf.clip_by_value(speed, -self.MOST_SPEED, self.MOST_SPEED)
        state = tf.stack([angle + self.SECONDS * speed, speed], axis=1)
        return state, -cost, tf.zeros_like(cost, tf.bool)


class CartPole(TensorFlowEnv):
    """Balance a pole on a cart (Barto et al. 1983). The state is [B, 4], and is observed whole."""

    max_episode_steps = 500
    GRAVITY, MASS, POLE_MASS, HALF_LENGTH, FORCE, SECONDS = 9.8, 1.1, 0.1, 0.5, 10.0, 0.02
    MOST_PLACE, MOST_ANGLE = 2.4, math.radians(12)

    def __init__(self) -> None:
        high = np.array([2 * self.MOST_PLACE, np.inf, 2 * self.MOST_ANGLE, np.inf], np.float32)
        self.observation_space = gym.spaces.Box(-high, high)
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, key: Key) -> tf.Tensor:
        return key.uniform([4], -0.05, 0.05)

    def step(self, state: tf.Tensor, action: tf.Tensor, key: Key) -> tuple[tf.Tensor, ...]:
        _, speed, angle, spin = tf.unstack(state, axis=1)
        sin, cos, lever = tf.sin(angle), tf.cos(angle), self.POLE_MASS * self.HALF_LENGTH
        force = self.FORCE * (2 * tf.cast(action, tf.float32) - 1)
        push = (force + lever * tf.square(spin) * sin) / self.MASS
        inertia = 4 / 3 * self.HALF_LENGTH - lever / self.MASS * tf.square(cos)
        turn = (self.GRAVITY * sin - push * cos) / inertia
        rates = [speed, push - lever / self.MASS * turn * cos, spin, turn]
        state += self.SECONDS * tf.stack(rates, axis=1)
        fallen = (tf.abs(state[:, 0]) > self.MOST_PLACE) | (tf.abs(state[:, 2]) > self.MOST_ANGLE)
        return state, tf.ones_like(speed), fallen


def pendulum(g: float = 10.0) -> GymView:
    """The entry point of TFPendulum-v0."""
    return GymView(Pendulum(g))


def cart_pole() -> GymView:
    """The entry point of TFCartPole-v0."""
    return GymView(CartPole())

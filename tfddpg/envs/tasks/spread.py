"""Cooperative navigation (Lowe et al. 2017) in TensorFlow, by the rules of simple_spread_v4."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.canvas import BLUE, DARK, Canvas
from tfddpg.envs.tensor.team import TensorFlowTeam, ZooView
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

State = dict[str, tf.Tensor]  # the agents' `place` and `speed`, and the `marks`: each [B, N, 2]


class Spread(TensorFlowTeam):
    """`N` agents cover `N` landmarks without bumping into each other.

    Everyone pays `1 - local_ratio` times the sum of each landmark's distance from its nearest
    agent, and `local_ratio` for each agent that it touches. The arguments are mpe2's.
    """

    name = "TFSpread-v0"
    RADIUS, SECONDS, DAMPING, THRUST, STIFFNESS, SOFTNESS = 0.15, 0.1, 0.25, 5.0, 100.0, 1e-3

    def __init__(
        self,
        N: int = 3,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
    ) -> None:
        if N < 1 or max_cycles < 1 or not 0 <= local_ratio <= 1:
            raise ValueError("N and max_cycles must be at least 1, and local_ratio from 0 to 1")
        self._count, self._local, self._continuous = N, local_ratio, continuous_actions
        self.max_episode_steps = max_cycles
        self.possible_agents = [f"agent_{i}" for i in range(N)]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (6 * N,))
        self.state_space = gym.spaces.Box(-np.inf, np.inf, (6 * N * N,))
        self.action_space = (
            gym.spaces.Box(0, 1, (5,)) if continuous_actions else gym.spaces.Discrete(5)
        )
        self._others = np.array([np.delete(np.arange(N), i) for i in range(N)])

    def reset(self, key: Key) -> State:
        place, marks = (key.uniform([self._count, 2], -1.0, 1.0) for _ in range(2))
        return {"place": place, "speed": tf.zeros_like(place), "marks": marks}

    def _to_others(self, place: tf.Tensor) -> tf.Tensor:
        """[B, N, N - 1, 2] from each agent to each other one."""
        return tf.gather(place, self._others, axis=1) - place[:, :, None]

    def observe(self, state: State) -> tf.Tensor:
        place = state["place"]
        batch = place.shape[:2]
        to_marks = tf.reshape(
            state["marks"][:, None] - place[:, :, None], [*batch, 2 * self._count]
        )
        to_others = tf.reshape(self._to_others(place), [*batch, 2 * self._count - 2])
        silence = tf.zeros_like(to_others)  # where other tasks of the family have messages
        return tf.concat([state["speed"], place, to_marks, to_others, silence], axis=-1)

    def global_state(self, state: State) -> tf.Tensor:
        return tf.reshape(self.observe(state), [-1, 6 * self._count**2])

    def step(self, state: State, action: tf.Tensor, key: Key) -> tuple[Any, ...]:
        keys = tf.clip_by_value(action, 0.0, 1.0) if self._continuous else tf.one_hot(action, 5)
        force = self.THRUST * (keys[..., 2::2] - keys[..., 1::2])  # none, left, right, down, up
        gaps = self._to_others(state["place"])
        distance = _length(gaps)
        overlap = self.SOFTNESS * tf.nn.softplus((2 * self.RADIUS - distance) / self.SOFTNESS)
        push = self.STIFFNESS * tf.math.divide_no_nan(overlap, distance)
        force -= tf.reduce_sum(push[..., None] * gaps, axis=2)
        place = state["place"] + self.SECONDS * state["speed"]
        speed = (1 - self.DAMPING) * state["speed"] + self.SECONDS * force
        nearest = tf.reduce_min(_length(state["marks"][:, None] - place[:, :, None]), axis=1)
        touching = tf.cast(_length(self._to_others(place)) < 2 * self.RADIUS, tf.float32)
        cost = (1 - self._local) * tf.reduce_sum(nearest, axis=1, keepdims=True)
        cost += self._local * tf.reduce_sum(touching, axis=2)
        return state | {"place": place, "speed": speed}, -cost, tf.zeros(place.shape[:1], tf.bool)

    def render(self, state: dict[str, np.ndarray]) -> np.ndarray:
        reach = max(1.3, float(np.abs(state["place"]).max()) + self.RADIUS)
        canvas = Canvas((-reach, -reach), (reach, reach), (320, 320))
        for place in state["place"]:
            canvas.disc(place, self.RADIUS, BLUE)
        for mark in state["marks"]:
            canvas.disc(mark, 0.05, DARK)
        return canvas.pixels


def _length(vectors: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.square(vectors[..., 0]) + tf.square(vectors[..., 1]))


def parallel_env(render_mode: str | None = None, **kwargs: Any) -> ZooView:
    """The entry point of TFSpread-v0."""
    return Spread(**kwargs).to_pettingzoo(render_mode)

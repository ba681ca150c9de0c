"""Two rackets keep a ball in play over a net, in TensorFlow."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.canvas import BLUE, DARK, GREEN, LIGHT, ORANGE, Canvas
from tfddpg.envs.tensor.team import TensorFlowTeam, ZooView
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

#: The `ball` is [B, 4]: x, y and their speeds. The `rackets` are [B, 2] distances from the net,
#: and `hitter` is [B, 2], 1 for whoever sent the ball off and has not yet been paid for it.
State = dict[str, tf.Tensor]


class Rally(TensorFlowTeam):
    """The court runs from -1 to 1, with the net at 0. Each player sees it as if from the right.

    An action is the racket's speed away from the net, and the strength of its stroke. A ball that
    comes down on a racket flies back by that strength, by where on the racket it landed, and by a
    little chance. A player earns 0.1 for each ball that it gets over the net, and loses 0.01 if the
    ball drops on its side or if its own stroke goes out or into the net. Those end the episode.
    """

    name = "Rally-v0"
    max_episode_steps = 400
    render_fps = 20
    SECONDS, GRAVITY, RISE, RUN, REACH, NET = 0.1, 2.0, 1.5, 1.0, 0.12, 0.25
    SIDES = np.array([-1.0, 1.0], np.float32)

    def __init__(self) -> None:
        self.possible_agents = ["racket_0", "racket_1"]
        self.observation_space = gym.spaces.Box(-3, 3, (6,))
        self.action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, key: Key) -> State:
        side = tf.cast(2 * key.integers([], 0, 2) - 1, tf.float32)
        rest = tf.zeros_like(side)
        ball = tf.stack([side * key.uniform([], 0.2, 0.8), rest + 0.7, rest, rest], axis=1)
        rackets = key.uniform([2], 0.2, 0.8)
        return {"ball": ball, "rackets": rackets, "hitter": tf.zeros_like(rackets)}

    def observe(self, state: State) -> tf.Tensor:
        x, y, dx, dy = tf.split(state["ball"], 4, axis=1)
        own, both = state["rackets"], np.ones(2, np.float32)
        seen = [own, own[:, ::-1], x * self.SIDES, y * both, dx * self.SIDES, dy * both]
        return tf.stack(seen, axis=-1)

    def step(self, state: State, action: tf.Tensor, key: Key) -> tuple[Any, ...]:
        run, strength = tf.unstack(tf.clip_by_value(action, -1.0, 1.0), axis=-1)
        rackets = tf.clip_by_value(state["rackets"] + self.SECONDS * self.RUN * run, 0.05, 1.0)
        before, y, dx, dy = tf.split(state["ball"], 4, axis=1)
        dy -= self.SECONDS * self.GRAVITY
        x, y = before + self.SECONDS * dx, y + self.SECONDS * dy

        offset = x * self.SIDES - rackets  # [B, 2]
        on_side = x * self.SIDES > 0
        hits = _number((y <= 0) & on_side & (tf.abs(offset) <= self.REACH))
        pace = 0.7 + 0.4 * strength - offset + key.uniform([1], -0.05, 0.05)
        hit = tf.reduce_sum(hits, axis=1, keepdims=True) > 0
        dx = tf.where(hit, tf.reduce_sum(-self.SIDES * hits * pace, axis=1, keepdims=True), dx)

        crosses = (x > 0) != (before > 0)
        stroke_fails = (crosses & (y < self.NET)) | (tf.abs(x) > 1)
        drops = (y <= 0) & ~hit & ~stroke_fails
        owed = state["hitter"]
        at_fault = tf.where(stroke_fails, _number(dx * self.SIDES < 0), _number(drops & on_side))
        reward = 0.1 * owed * _number(crosses & ~stroke_fails) - 0.01 * at_fault
        ball = tf.concat([x, tf.maximum(y, 0.0), dx, tf.where(hit, self.RISE, dy)], axis=1)
        after = {"ball": ball, "rackets": rackets, "hitter": hits + owed * _number(~crosses & ~hit)}
        return after, reward, (stroke_fails | drops)[:, 0]

    def render(self, state: dict[str, np.ndarray]) -> np.ndarray:
        canvas = Canvas((-1.2, -0.2), (1.2, 1.0), (480, 240))
        canvas.box((-1, 1), (-0.1, -0.06), LIGHT)
        canvas.box((-0.008, 0.008), (-0.06, self.NET), DARK)
        for x, colour in zip(self.SIDES * state["rackets"], (BLUE, ORANGE), strict=True):
            canvas.box((x - self.REACH, x + self.REACH), (-0.055, -0.03), colour)
        canvas.disc(state["ball"][:2].tolist(), 0.03, GREEN)
        return canvas.pixels


def _number(flags: tf.Tensor) -> tf.Tensor:
    return tf.cast(flags, tf.float32)


def parallel_env(render_mode: str | None = None) -> ZooView:
    """The entry point of Rally-v0."""
    return Rally().to_pettingzoo(render_mode)

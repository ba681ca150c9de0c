"""KODOKU's battlefield in TensorFlow. docs/games.md has the rules, and where ours differ."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.records import OUTCOME_KEY
from tfddpg.envs.canvas import BLUE, LIGHT, RED, Canvas
from tfddpg.envs.tasks.battlefield.rules import Scenario
from tfddpg.envs.tensor.team import TensorFlowTeam, ZooView
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

#: Each unit's `x`, `y` and `health` from 0 to 1, as [B, N], and the scenario's `numbers`.
State = dict[str, Any]

KILL, APPROACH, DELAY = 0.1, 0.1, 0.5


class Battlefield(TensorFlowTeam):
    """Units hurt and slow the enemies near them. Attackers come first, and start on the right.

    A scenario's numbers are part of the state, so one compiled step serves all with equal counts.
    """

    pays_absent = True
    render_fps = 20

    def __init__(self, scenario: Scenario, symmetric: bool) -> None:
        self.name = f"Battlefield{'Sym' if symmetric else 'Asym'}-v0"
        self._scenario, self._symmetric = scenario, symmetric
        self.max_episode_steps, attackers = scenario.timelimit, scenario.atk_num
        self.possible_agents = [f"atk{i}" for i in range(attackers)]
        self.possible_agents += [f"def{i}" for i in range(scenario.def_num)]
        units = np.arange(len(self.possible_agents))
        self.observation_space = gym.spaces.Box(0, 1, (3 * len(units),))
        self.action_space = gym.spaces.Box(-1, 1, (2,))
        self._attacks = units < attackers
        self._sides = np.stack([self._attacks, ~self._attacks], axis=1).astype(np.float32)
        self._hostile = (self._attacks[:, None] != self._attacks).astype(np.float32)
        self._mirrored = ~self._attacks & symmetric
        sides = units[:attackers], units[attackers:]
        self._order = np.array(
            [
                [*np.roll(own, -i), *other]
                for own, other in (sides, sides[::-1])
                for i in range(len(own))
            ]
        )

    def reset(self, key: Key) -> State:
        numbers = self._scenario.numbers()
        return self.begin(key, {n: tf.tile(x[None], [key.size, 1]) for n, x in numbers.items()})

    def begin(self, key: Key, numbers: dict[str, tf.Tensor]) -> State:
        """`reset` for a batch of scenarios."""
        x = key.uniform([len(self._attacks)], numbers["from"], numbers["to"])
        y = key.uniform([len(self._attacks)], 0.0, numbers["width"])
        return {"x": x, "y": y, "health": tf.ones_like(x), "numbers": numbers}

    def alive(self, state: State) -> tf.Tensor:
        return state["health"] > 0

    def observe(self, state: State) -> tf.Tensor:
        numbers = state["numbers"]
        facts = state["x"] / numbers["depth"], state["y"] / numbers["width"], state["health"]
        seen = tf.gather(tf.stack(facts, axis=-1), self._order, axis=1)  # [B, N, N, 3]
        seen = tf.where(self._mirrored[:, None, None] & [True, False, False], 1 - seen, seen)
        return tf.clip_by_value(tf.reshape(seen, [*seen.shape[:2], -1]), 0.0, 1.0)

    def step(self, state: State, action: tf.Tensor, key: Key) -> tuple[Any, ...]:
        x, y, before, numbers = (state[name] for name in ("x", "y", "health", "numbers"))
        distance = tf.sqrt(
            tf.square(x[..., None] - x[:, None]) + tf.square(y[..., None] - y[:, None])
        )
        reach = tf.sqrt(tf.nn.relu(1 - 0.75 * distance / numbers["range"][:, None]))
        pressure = self._hostile * reach * before[:, None]  # [B, on whom, by whom]
        damage = tf.reduce_sum(pressure * numbers["power"][:, None], axis=2)
        health = tf.nn.relu(before - damage / numbers["hp"])
        alive = tf.cast(health > 0, tf.float32)
        stride = alive * numbers["speed"] * tf.nn.relu(1 - tf.reduce_sum(pressure, axis=2))
        push = tf.clip_by_value(action, -1.0, 1.0) * stride[..., None]
        moved = {
            "x": tf.minimum(
                tf.nn.relu(x + tf.where(self._mirrored, -push[..., 0], push[..., 0])),
                numbers["depth"],
            ),
            "y": tf.minimum(tf.nn.relu(y + push[..., 1]), numbers["width"]),
            "health": health,
        }
        reward, ended, info = self._score(state, moved)
        return state | moved, reward - self._distance_cost(state, distance), ended, info

    def _distance_cost(self, state: State, distance: tf.Tensor) -> tf.Tensor:
        """[B, N] what each living unit pays for the way to its nearest living enemy."""
        alive, numbers = tf.cast(self.alive(state), tf.float32), state["numbers"]
        far = (numbers["depth"] + numbers["width"])[..., None]
        nearest = tf.reduce_min(tf.where(self._hostile * alive[:, None] > 0, distance, far), axis=2)
        pays = (self._symmetric | ~self._attacks).astype(np.float32)  # others run for the line
        return numbers["distance_cost"] * pays * alive * nearest / numbers["depth"]

    def _score(self, state: State, moved: State) -> tuple[Any, ...]:
        numbers, counts = state["numbers"], self._sides.sum(axis=0)
        was, now = (tf.cast(each["health"] > 0, tf.float32) for each in (state, moved))
        killed = tf.matmul(was - now, self._sides)
        beaten = tf.cast(tf.matmul(now, self._sides) <= counts / 2, tf.float32)
        delay = DELAY / numbers["timelimit"]
        events = {
            "ATK_KILLED": killed[:, 0],
            "DEF_KILLED": killed[:, 1],
            "TIME_ELAPSE": delay[:, 0],
        }
        events |= {"ATK_EXTINCT": beaten[:, 0], "DEF_EXTINCT": beaten[:, 1]}
        gain, won = KILL * (killed[:, 1] - killed[:, 0]), beaten[:, 1]
        if not self._symmetric:
            attacking = now * self._sides[:, 0]
            through = tf.reduce_sum(
                attacking * tf.cast(moved["x"] <= numbers["def_line"], tf.float32), 1
            )
            won = events["ATK_BREACH"] = tf.cast(through >= counts[0] / 2, tf.float32)
            advance = tf.reduce_sum(
                attacking * (state["x"] - moved["x"]) / numbers["depth"], axis=1
            )
            events["ATK_APPROACH"] = advance / counts[0]
            gain += APPROACH * events["ATK_APPROACH"] - delay[:, 0]
        result, ended = won - beaten[:, 0], won + beaten[:, 0] > 0
        sign = 2 * self._sides[:, 0] - 1
        reward = sign * (gain + result)[:, None] - self._symmetric * delay
        outcome = result if self._symmetric else tf.where(ended, result, -1.0)  # the line has held
        return reward, ended, events | {OUTCOME_KEY: sign * outcome[:, None]}

    def scripted(self, observation: np.ndarray) -> np.ndarray:
        """Charge at the nearest enemy that lives. Asymmetric attackers run for the line instead."""
        units = observation.reshape(*observation.shape[:2], -1, 3)
        size = [self._scenario.depth, self._scenario.width]
        gaps = (units[..., :2] - units[:, :, :1, :2]) * size
        hostile = np.take_along_axis(self._hostile, self._order, axis=1) > 0
        distance = np.where(hostile & (units[..., 2] > 0), np.linalg.norm(gaps, axis=-1), np.inf)
        nearest = np.take_along_axis(gaps, distance.argmin(axis=2)[..., None, None], axis=2)[
            :, :, 0
        ]
        speed = self._scenario.numbers()["speed"][:, None]
        push = nearest / np.maximum(np.abs(nearest).max(axis=-1, keepdims=True), speed + 1e-9)
        if not self._symmetric:
            push[:, self._attacks] = -1, 0
        actions: np.ndarray = push.astype(np.float32)
        return actions

    def render(self, state: State) -> np.ndarray:
        depth, width, line = (float(state["numbers"][n][0]) for n in ("depth", "width", "def_line"))
        height = int(np.clip(2 * round(240 * width / depth), 16, 960))
        canvas = Canvas((0, 0), (depth, width), (480, height))
        if not self._symmetric:
            canvas.box((line - depth / 400, line + depth / 400), (0, width), LIGHT)
        places = np.stack([state["x"], state["y"]], axis=1)
        for place, reach in zip(
            places[state["health"] > 0], state["numbers"]["range"][state["health"] > 0], strict=True
        ):
            canvas.disc(place, reach * 4 / 3, (240, 240, 240))
        for place, health, attacks in zip(places, state["health"], self._attacks, strict=True):
            colour = (BLUE if attacks else RED) if health > 0 else LIGHT
            canvas.disc(place, depth * (0.006 + 0.012 * health), colour)
        return canvas.pixels


def symmetric_env(render_mode: str | None = None, **scenario: Any) -> ZooView:
    """The entry point of BattlefieldSym-v0."""
    return Battlefield(Scenario.read(scenario, True), True).to_pettingzoo(render_mode)


def asymmetric_env(render_mode: str | None = None, **scenario: Any) -> ZooView:
    """The entry point of BattlefieldAsym-v0."""
    return Battlefield(Scenario.read(scenario, False), False).to_pettingzoo(render_mode)

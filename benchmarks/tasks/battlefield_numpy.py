"""The battlefield again, one unit at a time and without TensorFlow.

RLlib trains on it in `league_speed.py`, and the tests check the compiled rules against it.
"""

import math

import numpy as np

SAMPLE = {
    "depth": 2.0,
    "width": 1.0,
    "atk_spawn_line": 1.5,
    "def_spawn_line": 0.5,
    "def_line": 0.5,
    "atk_num": 3,
    "def_num": 3,
    "timelimit": 500,
    **{
        f"{side}_unit_{stat}": value
        for side in ("atk", "def")
        for stat, value in {"hp": 1.0, "power": 0.1, "range": 0.1, "speed": 0.05}.items()
    },
}


class Battle:
    """`units` has the [x, y, hp share] of each agent."""

    def __init__(self, symmetric: bool, **scenario: float) -> None:
        self.symmetric, self.rules = symmetric, SAMPLE | scenario
        self.sides = {
            side: [f"{side}{i}" for i in range(self.rules[f"{side}_num"])]
            for side in ("atk", "def")
        }
        self.agents = [*self.sides["atk"], *self.sides["def"]]
        self._enemies = {a: self.sides["def" if a[:3] == "atk" else "atk"] for a in self.agents}
        self._stats = {
            agent: [self.rules[f"{agent[:3]}_unit_{s}"] for s in ("hp", "power", "range", "speed")]
            for agent in self.agents
        }

    def reset(self, rng: np.random.Generator) -> None:
        rules = self.rules
        spans = {
            "atk": (rules["atk_spawn_line"], rules["depth"]),
            "def": (0, rules["def_spawn_line"]),
        }
        self.units = {
            agent: [rng.uniform(*spans[agent[:3]]), rng.uniform(0, rules["width"]), 1.0]
            for agent in self.agents
        }

    def _mirrors(self, agent: str) -> bool:
        return self.symmetric and agent[:3] == "def"

    def observe(self, agent: str) -> np.ndarray:
        allies, place, values = self.sides[agent[:3]], int(agent[3:]), []
        depth, width, mirrors = self.rules["depth"], self.rules["width"], self._mirrors(agent)
        for other in allies[place:] + allies[:place] + self._enemies[agent]:
            x, y, health = self.units[other]
            values += (1 - x / depth if mirrors else x / depth, y / width, health)
        return np.array(values, np.float32)

    def dead(self, side: str) -> int:
        return sum(self.units[agent][2] <= 0 for agent in self.sides[side])

    def step(self, actions: dict) -> tuple[dict[str, float], bool]:
        """Everyone's reward, and whether the battle is decided."""
        rules, units, after = self.rules, self.units, {}
        dead_before, advance = {side: self.dead(side) for side in self.sides}, 0.0
        for agent, (x, y, health) in units.items():
            pressure = damage = 0.0
            for enemy in self._enemies[agent]:
                (other_x, other_y, share), (_, power, reach, _) = units[enemy], self._stats[enemy]
                z = (
                    math.sqrt(max(0, 1 - 0.75 * math.hypot(x - other_x, y - other_y) / reach))
                    * share
                )
                pressure, damage = pressure + z, damage + z * power
            health = max(0.0, health - damage / self._stats[agent][0])
            if health > 0:
                stride = self._stats[agent][3] * max(0, 1 - pressure)
                right, up = (stride * min(1, max(-1, float(push))) for push in actions[agent])
                new_x = min(
                    rules["depth"], max(0, x - right if self._mirrors(agent) else x + right)
                )
                advance += (x - new_x) * (agent[:3] == "atk")
                x, y = new_x, min(rules["width"], max(0, y + up))
            after[agent] = [x, y, health]
        self.units = after
        killed = {side: self.dead(side) - dead_before[side] for side in self.sides}
        lost, won = (self.dead(side) >= len(own) / 2 for side, own in self.sides.items())
        gain, delay = 0.1 * (killed["def"] - killed["atk"]), 0.5 / rules["timelimit"]
        if not self.symmetric:
            through = [
                a for a in self.sides["atk"] if after[a][2] > 0 and after[a][0] <= rules["def_line"]
            ]
            won = len(through) >= rules["atk_num"] / 2
            gain += 0.1 * advance / rules["depth"] / rules["atk_num"] - delay
        gain += won - lost
        toll = delay * self.symmetric
        return {a: (gain if a[:3] == "atk" else -gain) - toll for a in self.agents}, won or lost

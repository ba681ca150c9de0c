"""Several homes, each with a battery, behind one connection to the grid."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from tfddpg.envs.adapters.corrections import CORRECTED_KEY
from tfddpg.envs.canvas import BLUE, GREEN, LIGHT, ORANGE, RED, Canvas, check_render_mode
from tfddpg.envs.tasks.battery import HOURS, Battery, draw_day


class Households(ParallelEnv):  # type: ignore[misc]
    """Each agent runs a `Battery`. All have the same prices, and their own solar and load.

    Together they may draw `grid_limit` kW for each home. The safety layer first keeps each battery
    within its own limits, and then scales all charging down until the grid's holds. Load that
    exceeds it even so costs each buyer its share of `OVERLOAD` a kWh.

    A reward is the money saved against a day on which every battery is idle. `info` has the hour's
    `cost`, the `corrected_action` and the size of the `correction`.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "Households-v0",
        "render_modes": ["rgb_array"],
        "render_fps": 4,
    }
    OVERLOAD = 0.5

    def __init__(
        self, homes: int = 3, grid_limit: float = 2.0, render_mode: str | None = None
    ) -> None:
        if homes < 1 or not grid_limit > 0:
            raise ValueError("homes must be at least 1, and grid_limit above 0")
        self.limit, self.render_mode = homes * grid_limit, check_render_mode(render_mode)
        self.homes = {f"home_{i}": Battery() for i in range(homes)}
        self.possible_agents = list(self.homes)
        self.agents: list[str] = []
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.homes[agent].observation_space

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.homes[agent].action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], ...]:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.agents, self.drawn = list(self.homes), list[float]()
        days = [draw_day(self._rng) for _ in self.homes]
        seen = {
            agent: home.begin(day._replace(price=days[0].price))
            for (agent, home), day in zip(self.homes.items(), days, strict=True)
        }
        return seen, {agent: {} for agent in seen}

    def _surcharge(self, bought: np.ndarray) -> np.ndarray:
        """What each home pays for the power that all draw beyond the limit."""
        excess, buying = max(0.0, bought.sum() - self.limit), np.maximum(bought, 0)
        shares: np.ndarray = self.OVERLOAD * excess * buying / max(buying.sum(), 1e-9)
        return shares

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        homes = list(self.homes.values())
        wanted = [float(actions[agent][0]) for agent in self.homes]
        safe = np.array([home.make_safe(a) for home, a in zip(homes, wanted, strict=True)])
        need = np.array([home.day.load[home.hour] - home.day.solar[home.hour] for home in homes])
        room = (self.limit - need.sum()) / Battery.POWER - safe[safe < 0].sum()
        if safe[safe > 0].sum() > max(room, 0):
            safe[safe > 0] *= max(room, 0) / safe[safe > 0].sum()
        bought = need + Battery.POWER * safe
        self.drawn.append(float(bought.sum()))
        surcharge, when_idle = self._surcharge(bought), self._surcharge(need)
        seen, rewards, infos = {}, {}, {}
        for i, (agent, home) in enumerate(self.homes.items()):
            seen[agent], saved, _, _, info = home.step(safe[i : i + 1])
            rewards[agent] = float(saved + when_idle[i] - surcharge[i])
            infos[agent] = {
                "cost": float(info["cost"] + surcharge[i]),
                "correction": float(abs(safe[i] - wanted[i])),
                CORRECTED_KEY: info[CORRECTED_KEY],
            }
        over = len(self.drawn) == HOURS
        self.agents = [] if over else self.agents
        return seen, rewards, dict.fromkeys(seen, over), dict.fromkeys(seen, False), infos

    def render(self) -> np.ndarray | None:
        """Above, each battery's charge. Below, the power drawn hour by hour, and the limit."""
        if self.render_mode is None:
            return None
        canvas, width = Canvas((0, -1), (HOURS, 3), (480, 320)), HOURS / len(self.homes)
        for i, home in enumerate(self.homes.values()):
            across = (i + 0.2) * width, (i + 0.8) * width
            canvas.box(across, (2, 2.9), LIGHT)
            canvas.box(across, (2, 2 + 0.9 * home.stored / home.CAPACITY), GREEN)
        for hour, power in enumerate(self.drawn):
            height = min(power / self.limit, 1.9)
            canvas.box((hour + 0.1, hour + 0.9), (0, height), BLUE if power > 0 else ORANGE)
        canvas.box((0, HOURS), (0.99, 1.01), RED)
        return canvas.pixels

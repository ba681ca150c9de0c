"""A home battery over one day, behind a safety layer."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

HOURS = 24


class Day(NamedTuple):
    """[24] values, hour by hour."""

    solar: np.ndarray  # kW
    load: np.ndarray  # kW
    price: np.ndarray  # paid for a kWh from the grid


def draw_day(rng: np.random.Generator) -> Day:
    """A made-up day: solar scaled by the weather, and load and prices that peak twice."""
    hour = np.arange(HOURS) + 0.5

    def peak(at: float, width: float) -> np.ndarray:
        shape: np.ndarray = np.exp(-0.5 * ((hour - at) / width) ** 2)
        return shape

    daylight = np.maximum(np.cos((hour - 13) * np.pi / 13), 0)
    solar = rng.uniform(0.5, 4) * daylight * rng.uniform(0.8, 1.2, HOURS)
    load = (0.5 + 1.2 * peak(7.5, 1.2) + 2.2 * peak(19.5, 2)) * rng.uniform(0.8, 1.2, HOURS)
    price = 0.15 + rng.uniform(0.1, 0.2) * peak(8, 1.5) + rng.uniform(0.2, 0.4) * peak(19.5, 2)
    return Day(solar, load, price)


class Battery(gym.Env[Any, np.ndarray]):
    """Each hour, charge (1) or discharge (-1) at a share of `POWER`. The battery starts empty.

    The grid covers what is missing at the hour's price, and pays `FEED_IN` for what is spare. The
    reward is the money saved against leaving the battery idle, less `penalty` times the square of
    the safety layer's correction. `info` has the hour's `cost`, the `corrected_action` and the size
    of the `correction`.
    """

    CAPACITY = 8.0  # kWh
    POWER = 2.5  # kW
    EFFICIENCY = 0.95  # on the way in, and again on the way out
    FEED_IN = 0.05
    FORECAST = 3  # hours shown, the present one included

    def __init__(self, penalty: float = 0.05) -> None:
        self.penalty = penalty
        ahead = {name: gym.spaces.Box(0, 2, (self.FORECAST,)) for name in Day._fields}
        self.observation_space = gym.spaces.Dict(
            {"hour": gym.spaces.Discrete(HOURS + 1), "charge": gym.spaces.Box(0, 1, (1,)), **ahead}
        )
        self.action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        return self.begin(draw_day(self.np_random)), {}

    def begin(self, day: Day) -> dict[str, Any]:
        """Start this day, and give its first observation."""
        self.day, self.hour, self.stored = day, 0, 0.0
        scaled = np.array(self.day) / [[self.POWER], [self.POWER], [0.5]]
        self._shown = np.pad(scaled, [(0, 0), (0, self.FORECAST)]).astype(np.float32)
        return self._observe()

    def _observe(self) -> dict[str, Any]:
        ahead = self._shown[:, self.hour : self.hour + self.FORECAST].copy()
        charge = np.array([self.stored / self.CAPACITY], np.float32)
        return {"hour": self.hour, "charge": charge, **dict(zip(Day._fields, ahead, strict=True))}

    def make_safe(self, action: float) -> float:
        """The nearest action that neither overfills the battery nor takes more than it holds."""
        lowest = -self.stored * self.EFFICIENCY / self.POWER
        highest = (self.CAPACITY - self.stored) / self.EFFICIENCY / self.POWER
        return min(max(action, lowest, -1.0), highest, 1.0)

    def _cost(self, charging: float) -> float:
        bought = float(self.day.load[self.hour] - self.day.solar[self.hour]) + charging
        return bought * (float(self.day.price[self.hour]) if bought > 0 else self.FEED_IN)

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        safe = self.make_safe(float(action[0]))
        correction, power = abs(safe - float(action[0])), safe * self.POWER
        cost, idle = self._cost(power), self._cost(0.0)
        self.stored += power * self.EFFICIENCY if power > 0 else power / self.EFFICIENCY
        self.stored = min(max(self.stored, 0.0), self.CAPACITY)  # against rounding
        self.hour += 1
        info = {
            "cost": cost,
            "correction": correction,
            "corrected_action": np.array([safe], np.float32),
        }
        reward = idle - cost - self.penalty * correction**2
        return self._observe(), reward, self.hour == HOURS, False, info

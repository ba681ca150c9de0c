"""A house with a heat pump and a boiler, for the tutorial in docs/safe-control.md.

`python examples/house.py` writes weather.csv, with made-up weather and prices for 150 days.
"""

import csv

import gymnasium as gym
import numpy as np

#: Degrees that the house loses in an hour for each degree outside, and those that heating adds.
LEAK, PUMP, BOILER, SUN = 0.05, 1.5, 1.5, 0.5
COLDEST, HOTTEST = 19.0, 24.0
GAS_PRICE = 0.28


def read_weather(path):
    """By day, the [24, 3] readings outside: the temperature, the sun and the price."""
    days = {}
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in (rows := csv.DictReader(file)):
            try:
                readings = [float(row[name]) for name in ("hour", "outside", "sun", "price")]
                days.setdefault(int(row["day"]), []).append(readings)
            except (KeyError, TypeError, ValueError):
                raise ValueError(
                    f"Line {rows.line_num} of {path} needs numbers under day, hour, outside, sun "
                    f"and price, with commas between them, but has {row}."
                ) from None
    for day, hours in days.items():  # a change of the clocks would shift all later days
        if sorted(hour for hour, *_ in hours) != list(range(24)):
            raise ValueError(f"Day {day} of {path} needs each hour from 0 to 23 once.")
    return {day: np.array(sorted(hours))[:, 1:] for day, hours in days.items()}


class House(gym.Env):
    """An episode is one day of the file, hour by hour. It pays minus the bill.

    Its cost is the degree-hours below 19 degrees. `days` are the first and the last to draw from.
    """

    def __init__(self, weather="weather.csv", days=(0, 119)):
        self.weather, self.days = read_weather(weather), days
        sensors = "inside", "outside", "sun", "price", "hour"
        self.observation_space = gym.spaces.Dict(
            {name: gym.spaces.Box(-np.inf, np.inf, ()) for name in sensors}
        )
        self.action_space = gym.spaces.Dict(
            {"pump": gym.spaces.Box(0, 1, ()), "boiler": gym.spaces.Discrete(2)}
        )

    def observe(self):
        outside, sun, price = self.weather[self.day][min(self.hour, 23)]
        seen = {"inside": self.inside, "outside": outside, "sun": sun, "price": price}
        return {name: np.array(x, np.float32) for name, x in (seen | {"hour": self.hour}).items()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = (options or {}).get("day", self.np_random.integers(*self.days, endpoint=True))
        self.hour, self.inside = 0, self.np_random.uniform(19.5, 20.5)
        return self.observe(), {}

    def step(self, action):
        outside, sun, price = self.weather[self.day][self.hour]
        pump, boiler = PUMP * float(action["pump"]), BOILER * int(action["boiler"])
        efficiency = 2.5 + 0.08 * outside
        bill = 3 * (price * pump / efficiency + GAS_PRICE * boiler / 1.5)
        self.inside += LEAK * (outside - self.inside) + pump + boiler + SUN * sun
        self.hour += 1
        info = {"cost": max(0.0, COLDEST - self.inside), "boiler_hours": int(action["boiler"])}
        return self.observe(), -bill, self.hour == 24, False, info


def thermostat(seen):
    """The rule to beat. It holds the house just above the limit, with gas only in need."""
    needed = COLDEST + 0.1 - seen["inside"] + LEAK * (seen["inside"] - seen["outside"])
    needed -= SUN * seen["sun"]
    return {"pump": np.clip(needed / PUMP, 0, 1), "boiler": int(needed > PUMP + 0.2)}


def never_too_hot(seen, action):
    """A shield. Whatever is asked for, a house that is already hot gets no heat."""
    return {"pump": 0.0, "boiler": 0} if seen["inside"] > HOTTEST else action


def write_weather(path="weather.csv", days=150):
    """Electricity is cheap at night and dear in the morning and the evening."""
    rng, hours = np.random.default_rng(0), np.arange(24)
    tariff = np.select(
        [hours < 6, (hours >= 7) & (hours < 10), (hours >= 17) & (hours < 21)],
        [0.12, 0.45, 0.55],
        0.28,
    )
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["day", "hour", "outside", "sun", "price"])
        for day in range(days):
            outside = rng.normal(2, 4) - 4 * np.cos((hours - 3) * np.pi / 12)
            sun = (
                rng.uniform()
                * np.maximum(0, np.cos((hours - 12) * np.pi / 9))
                * (abs(hours - 12) < 5)
            )
            columns = np.round([outside, sun, tariff * rng.uniform(0.8, 1.2)], 3)
            writer.writerows([day, hour, *columns[:, hour]] for hour in hours)


if __name__ == "__main__":
    write_weather()

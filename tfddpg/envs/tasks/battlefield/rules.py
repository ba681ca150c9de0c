"""The settings of a battle, under both of KODOKU's spellings."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from tfddpg.core.settings import Settings, setting

SIDES = "atk", "def"
STATS = "hp", "power", "range", "speed"


class Scenario(Settings):
    """The defaults are KODOKU's sample. `unit_hp` and the like set both sides at once."""

    depth: float = setting(2.0, "The field's length, along x.", gt=0)
    width: float = setting(1.0, "The field's breadth, along y.", gt=0)
    atk_spawn_line: float = setting(1.5, "Attackers start beyond this x.", ge=0)
    def_spawn_line: float = setting(0.5, "Defenders start before this x.", ge=0)
    def_line: float = setting(0.5, "The x that attackers must reach, if asymmetric.", ge=0)
    atk_num: int = setting(3, "Attacking units.", ge=1, le=256)
    def_num: int = setting(3, "Defending units.", ge=1, le=256)
    timelimit: int = setting(500, "Most steps in an episode.", ge=1)
    atk_unit_hp: float = setting(1.0, "An attacker's hit points.", gt=0)
    def_unit_hp: float = setting(1.0, "A defender's hit points.", gt=0)
    atk_unit_power: float = setting(0.1, "The most damage that an attacker does in a step.", ge=0)
    def_unit_power: float = setting(0.1, "The most damage that a defender does in a step.", ge=0)
    atk_unit_range: float = setting(0.1, "An attacker reaches 4/3 of this.", gt=0)
    def_unit_range: float = setting(0.1, "A defender reaches 4/3 of this.", gt=0)
    atk_unit_speed: float = setting(0.05, "An attacker's longest step along each axis.", ge=0)
    def_unit_speed: float = setting(0.05, "A defender's longest step along each axis.", ge=0)
    distance_cost: float = setting(
        0.0, "What a unit pays each step for a whole depth between it and the enemy.", ge=0
    )

    @classmethod
    def read(cls, given: Mapping[str, Any], symmetric: bool) -> Self:
        """From either spelling. A side's own key wins. The asymmetric game has 4 attackers."""
        given = given if symmetric else {"atk_num": 4, **given}
        both = {f"unit_{stat}" for stat in STATS} & given.keys()
        spread = {f"{side}_{key}": given[key] for key in both for side in SIDES}
        return cls(**spread | {key: x for key, x in given.items() if key not in both})

    @model_validator(mode="after")
    def _lines_are_on_the_field(self) -> Self:
        for name in ("atk_spawn_line", "def_spawn_line"):
            if getattr(self, name) > self.depth:
                raise ValueError(
                    f"{name} must be at most depth={self.depth}, but is {getattr(self, name)}."
                )
        return self

    @property
    def is_even(self) -> bool:
        """Whether the sides have the same units and as much room to start in."""
        names = "num", *(f"unit_{stat}" for stat in STATS)
        same = all(getattr(self, f"atk_{name}") == getattr(self, f"def_{name}") for name in names)
        return same and math.isclose(self.atk_spawn_line + self.def_spawn_line, self.depth)

    def numbers(self) -> dict[str, np.ndarray]:
        """All but the counts, as the arrays that a battle's state carries: by unit, or of one."""
        counts = self.atk_num, self.def_num
        found: dict[str, Any] = {
            stat: np.repeat([getattr(self, f"{side}_unit_{stat}") for side in SIDES], counts)
            for stat in STATS
        }
        found["from"] = np.repeat([self.atk_spawn_line, 0], counts)
        found["to"] = np.repeat([self.depth, self.def_spawn_line], counts)
        for name in ("depth", "width", "def_line", "timelimit", "distance_cost"):
            found[name] = [getattr(self, name)]
        return {name: np.array(values, np.float32) for name, values in found.items()}

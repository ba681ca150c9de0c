"""Pictures of the built-in tasks, drawn in NumPy so that they need no display."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.errors import InputError, brief

Colour = tuple[int, int, int]
BLUE, ORANGE, GREEN, RED = (40, 110, 200), (235, 140, 30), (60, 160, 90), (205, 60, 60)
DARK, LIGHT = (60, 60, 60), (215, 215, 215)


def check_render_mode(mode: str | None) -> str | None:
    """The mode, if the built-in tasks have it."""
    if mode not in (None, "rgb_array"):
        raise InputError(f"render_mode should be rgb_array or None, but is {brief(mode)}.")
    return mode


class Canvas:
    """A white picture of the rectangle from `low` to `high`, with y upwards."""

    def __init__(self, low: Sequence[float], high: Sequence[float], size: tuple[int, int]) -> None:
        width, height = size
        self.pixels = np.full((height, width, 3), 255, np.uint8)
        self._x = np.linspace(low[0], high[0], width)[None, :]
        self._y = np.linspace(high[1], low[1], height)[:, None]

    def disc(self, centre: Sequence[float], radius: float, colour: Colour) -> None:
        """Fill a circle."""
        self.pixels[np.hypot(self._x - centre[0], self._y - centre[1]) <= radius] = colour

    def box(self, x: Sequence[float], y: Sequence[float], colour: Colour) -> None:
        """Fill the rectangle between two values of x and two of y."""
        across = (min(x) <= self._x) & (self._x <= max(x))
        self.pixels[across & (min(y) <= self._y) & (self._y <= max(y))] = colour

"""Gymnasium's CarRacing with the same observations, for less drawing.

Its physics take a hundredth of a step, and the rest is the picture. This leaves out the pictures of
steps that are only held, and the polygons that lie outside the window.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.adapters.repeat import ActionRepeat

#: The wrappers that `gymnasium.make` adds and that never read an observation.
_BLIND = gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing
_PRIVATE = "_render", "_render_road", "_draw_colored_polygon"
#: Pixels by which an outline may reach beyond its corners.
_MARGIN = 4


def is_car_racing(env: gym.Env[Any, Any]) -> bool:
    """Whether this is that very class, with nothing around it that could look at its pictures."""
    while type(env) in _BLIND:
        env = env.env  # type: ignore[attr-defined]
    kind = type(env)
    return (
        (kind.__module__, kind.__name__) == ("gymnasium.envs.box2d.car_racing", "CarRacing")
        and all(hasattr(kind, name) for name in _PRIVATE)
        and env.render_mode != "human"
    )


class HeldCarRacing(ActionRepeat):
    """Draws only the last step of each hold."""

    def __init__(self, env: gym.Env[Any, Any], times: int) -> None:
        super().__init__(env, times)
        self._camera = Camera(env.unwrapped)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with self._camera.off():
            _, reward, ended, cut, info = super().step(action)
        return self._camera.observe(), reward, ended, cut, info


class Camera:
    """Decides when one CarRacing draws. It leaves the environment as it found it."""

    def __init__(self, env: Any) -> None:
        self._env, self._score = env, 0.0
        self._road: list[Any] | None = None
        self._corners = np.zeros((0, 4, 2))

    @contextmanager
    def off(self) -> Iterator[None]:
        """Steps inside give no observation. `render` still works."""
        env, draw = self._env, self._env._render

        def put_off(mode: str) -> Any:
            if mode != "state_pixels":
                return draw(mode)
            self._score = env.reward  # the picture shows it, from before the step's own cost
            return None

        env._render = put_off
        try:
            yield
        finally:
            del env._render

    def observe(self) -> Any:
        """The observation that the last step would have given."""
        env, score = self._env, self._env.reward
        env._render_road, env.reward = self._draw_visible, self._score
        try:
            env.state = env._render("state_pixels")
        finally:
            del env._render_road
            env.reward = score
        return env.state

    def _note_scenery(self) -> None:
        """Have the environment list its polygons, in the order in which it paints them."""
        env, polygons = self._env, []

        def note(_: Any, corners: Any, colour: Any, *view: Any, clip: bool = True) -> None:
            polygons.append((corners, colour, clip))

        env._draw_colored_polygon = note
        try:
            type(env)._render_road(env, None, None, None)
        finally:
            del env._draw_colored_polygon
        # The road comes last. Its colours change as it is driven over, so they are read anew.
        self._road, self._field = env.road_poly, polygons[: len(polygons) - len(env.road_poly)]
        self._corners = np.array([corners for corners, _, _ in polygons])

    def _draw_visible(self, zoom: float, translation: tuple[float, float], angle: float) -> None:
        env = self._env
        if env.road_poly is not self._road:
            self._note_scenery()
        cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
        x, y = self._corners.T
        pixels = np.array([cos * x - sin * y + translation[0], sin * x + cos * y + translation[1]])
        far = np.array(env.surf.get_size())[:, None] + _MARGIN
        visible = ((pixels.max(axis=1) >= -_MARGIN) & (pixels.min(axis=1) <= far)).all(axis=0)
        for place in np.flatnonzero(visible).tolist():
            if place < len(self._field):
                corners, colour, clip = self._field[place]
            else:
                corners, shade = env.road_poly[place - len(self._field)]
                colour, clip = [int(value) for value in shade], True
            env._draw_colored_polygon(env.surf, corners, colour, zoom, translation, angle, clip)

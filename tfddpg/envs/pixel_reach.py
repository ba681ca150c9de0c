"""A task that can only be solved from pixels, drawn with NumPy so that it needs no display."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np


class PixelReach(gym.Env[np.ndarray, np.ndarray]):
    """Steer a white square onto a grey disc, and stay there.

    Both start anywhere in the unit square. An action moves the square by up to `SPEED` along each
    axis, and the reward is minus the distance that is left. The observation is the last `frames`
    pictures, oldest first, as [size, size, frames] uint8.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    SPEED = 0.1
    RADIUS = 0.1

    def __init__(self, size: int = 84, frames: int = 4, render_mode: str | None = None) -> None:
        if size < 16 or frames < 1:
            raise ValueError(f"size must be 16 or more and frames 1 or more: got {size}, {frames}")
        self.observation_space = gym.spaces.Box(0, 255, (size, size, frames), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.render_mode = render_mode
        # Pixel centres in the task's units, with a margin so that no shape leaves the picture.
        self._axis = (np.arange(size) + 0.5) / size * (1 + 2 * self.RADIUS) - self.RADIUS
        self._stack = np.zeros((frames, size, size), np.uint8)
        self._background = np.zeros((size, size), np.uint8)
        self._position, self._goal = np.zeros(2), np.zeros(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._position, self._goal = self.np_random.uniform(0, 1, (2, 2))
        across, down = (self._axis - centre for centre in self._goal)
        disc = across[None] ** 2 + down[:, None] ** 2 <= self.RADIUS**2
        self._background = np.where(disc, 96, 0).astype(np.uint8)
        self._stack[:] = self._draw()
        return self._stack.transpose(1, 2, 0).copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._position = np.clip(self._position + self.SPEED * np.clip(action, -1, 1), 0, 1)
        self._stack[:-1] = self._stack[1:]
        self._stack[-1] = self._draw()
        distance = float(np.linalg.norm(self._goal - self._position))
        info = {"distance": distance, "is_success": distance < self.RADIUS}
        return self._stack.transpose(1, 2, 0).copy(), -distance, False, False, info

    def render(self) -> Any:
        return np.repeat(self._stack[-1][..., None], 3, axis=2) if self.render_mode else None

    def optimal_action(self) -> np.ndarray:
        """Full speed towards the goal on each axis, which no policy can beat at any step."""
        action: np.ndarray = np.clip((self._goal - self._position) / self.SPEED, -1, 1)
        return action.astype(np.float32)

    def _draw(self) -> np.ndarray:
        across, down = (np.abs(self._axis - at) <= 0.7 * self.RADIUS for at in self._position)
        picture = self._background.copy()
        picture[np.ix_(down, across)] += 159
        return picture

"""A task that can only be solved from pixels, drawn with NumPy so that it needs no display."""

from typing import Any

import gymnasium as gym
import numpy as np


class PixelReach(gym.Env[np.ndarray, np.ndarray]):
    """Move a camera until a white disc is in the middle of its picture, and keep it there.

    The disc starts anywhere from -1 to 1 on each axis. An action moves the camera by up to `SPEED`
    along each, and the reward is minus the disc's distance from the middle. The observation is
    the last `frames` pictures, oldest first, as [size, size, frames] uint8.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    SPEED = 0.25
    RADIUS = 0.3

    def __init__(self, size: int = 84, frames: int = 4, render_mode: str | None = None) -> None:
        if size < 16 or frames < 1:
            raise ValueError(f"size must be 16 or more and frames 1 or more: got {size}, {frames}")
        self.observation_space = gym.spaces.Box(0, 255, (size, size, frames), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.render_mode = render_mode
        # Pixel centres in the task's units, with a margin that keeps the disc in the picture.
        self._axis = ((np.arange(size) + 0.5) / size * 2 - 1) * (1 + self.RADIUS)
        self._stack = np.zeros((frames, size, size), np.uint8)
        self._disc = np.zeros(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._disc = self.np_random.uniform(-1, 1, 2)
        self._stack[:] = self._draw()
        return self._stack.transpose(1, 2, 0).copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._disc = np.clip(self._disc - self.SPEED * np.clip(action, -1, 1), -1, 1)
        self._stack[:-1] = self._stack[1:]
        self._stack[-1] = self._draw()
        distance = float(np.linalg.norm(self._disc))
        info = {"distance": distance, "is_success": distance < self.RADIUS}
        return self._stack.transpose(1, 2, 0).copy(), -distance, False, False, info

    def render(self) -> Any:
        return np.repeat(self._stack[-1][..., None], 3, axis=2) if self.render_mode else None

    def optimal_action(self) -> np.ndarray:
        """Full speed towards the disc on each axis, which no policy can beat at any step."""
        action: np.ndarray = np.clip(self._disc / self.SPEED, -1, 1)
        return action.astype(np.float32)

    def _draw(self) -> np.ndarray:
        across, down = ((self._axis - centre) ** 2 for centre in self._disc)
        picture: np.ndarray = (across[None] + down[:, None] <= self.RADIUS**2) * np.uint8(255)
        return picture

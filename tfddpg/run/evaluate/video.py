"""Recording what an environment renders, with no display."""

import os
from typing import Any, Self

import gymnasium as gym
import numpy as np

from tfddpg.core.errors import InputError, brief, require_new
from tfddpg.core.paths import user_path
from tfddpg.envs.adapters.instance import EnvInstance, name_of
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.references import missing_package, require_installed
from tfddpg.envs.source import between_held_steps

USUAL_FPS = 30


def check_video(file: str) -> None:
    """Raise `InputError` unless a video can be written there."""
    path = user_path(file)
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"A video's name should end in .mp4 or .gif, but is {brief(file)}.")
    require_new(path)
    require_installed("A video", "imageio")
    if path.suffix.lower() == ".mp4":
        require_installed("A video", "imageio_ffmpeg")


def seconds_per_frame(env: EnvInstance, given: float | None) -> float:
    """The setting, or else what the environment says."""
    metadata = getattr(env.env if isinstance(env, Team) else env, "metadata", {})
    return given or 1 / (metadata.get("render_fps") or USUAL_FPS)


def frame_of(env: EnvInstance) -> np.ndarray:
    """What the environment shows now."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    try:
        frame: Any = env.render()
    except NotImplementedError:
        frame = None
    except gym.error.DependencyNotInstalled as error:
        raise InputError(missing_package(f"Drawing {name_of(env)}", error)) from None
    if not isinstance(frame, np.ndarray) or frame.ndim != 3 or frame.dtype != np.uint8:
        raise InputError(
            "A video needs render() to give an [H, W, 3] uint8 array when render_mode is "
            f"rgb_array, but that of {name_of(env)} gave {brief(frame)}."
        )
    return frame


class Recorder:
    """Watches an evaluation. The file gets its name only once it is whole."""

    draws = True

    def __init__(self, env: EnvInstance, file: str, seconds: float | None) -> None:
        import imageio.v2 as imageio

        self._env, self._path = env, user_path(file)
        self._partial = self._path.with_name(f".{os.getpid()}-partial{self._path.suffix.lower()}")
        seconds = seconds_per_frame(env, seconds)
        options: dict[str, Any] = {"fps": 1 / seconds, "macro_block_size": 2}
        if self._partial.suffix == ".gif":
            options = {"duration": 1000 * seconds, "loop": 0}
        self._writer = imageio.get_writer(self._partial, mode="I", **options)
        between_held_steps(env, self.begun)

    def stepped(self, *_: object) -> None:
        """Add a frame."""
        self.begun()

    def begun(self) -> None:
        """Add a frame."""
        self._writer.append_data(frame_of(self._env))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self._writer.close()
            if failure is None:
                self._partial.rename(self._path)
        finally:
            self._partial.unlink(missing_ok=True)

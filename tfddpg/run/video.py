"""Recording what an environment renders, with no display."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.envs.references import load_home
from tfddpg.envs.source import Made, name_of
from tfddpg.envs.team import Team

USUAL_FPS = 30


def check_video(file: str) -> None:
    """Raise `InputError` unless a video can be written there."""
    path = Path(file)
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"A video's name should end in .mp4 or .gif, but is {brief(file)}.")
    if os.path.lexists(path):
        raise InputError(f"{file} exists already. Choose another name, or delete it.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"There is no folder {path.parent} that the video can be written in.")
    load_home("imageio" if path.suffix.lower() == ".gif" else "imageio_ffmpeg", "")


class Recorder:
    """Watches an evaluation. The file gets its name only once it is whole."""

    def __init__(self, env: Made, file: str, seconds_per_frame: float | None) -> None:
        import imageio.v2 as imageio

        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        self._env, self._path = env, Path(file).absolute()
        self._partial = self._path.with_name(f".{os.getpid()}-partial{self._path.suffix.lower()}")
        metadata = getattr(env.env if isinstance(env, Team) else env, "metadata", {})
        seconds = seconds_per_frame or 1 / (metadata.get("render_fps") or USUAL_FPS)
        options: dict[str, Any] = {"fps": 1 / seconds, "macro_block_size": 2}
        if self._partial.suffix == ".gif":
            options = {"duration": 1000 * seconds, "loop": 0}
        self._writer = imageio.get_writer(self._partial, mode="I", **options)

    def stepped(self, *_: object) -> None:
        """Add a frame."""
        self.begun()

    def begun(self) -> None:
        """Add a frame."""
        try:
            frame: Any = self._env.render()
        except NotImplementedError:
            frame = None
        if not isinstance(frame, np.ndarray) or frame.ndim != 3 or frame.dtype != np.uint8:
            raise InputError(
                "A video needs render() to give an [H, W, 3] uint8 array when render_mode is "
                f"rgb_array, but that of {name_of(self._env)} gave {brief(frame)}."
            )
        self._writer.append_data(frame)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self._writer.close()
            if failure is None:
                self._partial.rename(self._path)
        finally:
            self._partial.unlink(missing_ok=True)

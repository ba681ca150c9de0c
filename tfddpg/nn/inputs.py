"""From raw observations to network inputs. This happens before replay, and has no weights.

Inputs are a flat dict: `vector`, [B, D] float32, holds everything that is not an image, and each
image is [B, C, H, W] under `image` or `image.NAME`. Stacked frames come oldest first.
"""

from typing import NamedTuple

import numpy as np

from tfddpg.core.config import ObservationSettings
from tfddpg.core.errors import InputError, suggestion
from tfddpg.core.spaces import Arrays, Space, field_name
from tfddpg.ops.images import ImagePipeline, can_be_image, looks_like_image

VECTOR = "vector"


class Column(NamedTuple):
    """The shape and dtype of one input, without the batch."""

    shape: tuple[int, ...]
    dtype: str


def image_leaves(space: Space, settings: ObservationSettings) -> list[str]:
    """The names of the leaves that go through convolutions."""
    leaves = space.leaves
    if settings.image_keys is None:
        return [name for name, leaf in leaves.items() if looks_like_image(leaf, settings.channels)]
    known = {name or "observation": name for name in leaves}
    for wanted in settings.image_keys:
        if wanted not in known:
            raise InputError(
                f"image_keys names {wanted!r}, but the observation has {', '.join(known)}."
                + suggestion(wanted, known)
            )
        if not can_be_image(leaves[known[wanted]]):
            raise InputError(
                f"An image must be a Box of 2 to 4 dimensions, but {wanted} is "
                f"{leaves[known[wanted]]}. Take it out of image_keys."
            )
    return [name for shown, name in known.items() if shown in settings.image_keys]


class Preprocessor:
    """Flattens, one-hot encodes, prepares images and stacks frames."""

    def __init__(self, space: Space, settings: ObservationSettings) -> None:
        self.stack = settings.frame_stack
        names = image_leaves(space, settings)
        self._image_leaves = {field_name("image", name): name for name in names}
        self.images = {
            key: ImagePipeline(space.leaves[name], settings, field_name("the observation", name))
            for key, name in self._image_leaves.items()
        }
        self._flat = {name: leaf for name, leaf in space.leaves.items() if name not in names}
        self.vector_size = self.stack * sum(_width(leaf) for leaf in self._flat.values())

        self.columns: dict[str, Column] = {}
        if self._flat:
            self.columns[VECTOR] = Column((self.vector_size,), "float32")
        for key, image in self.images.items():
            planes, height, width = image.shape
            self.columns[key] = Column((planes * self.stack, height, width), image.dtype)

    def __call__(self, observation: Arrays, previous: Arrays | None) -> Arrays:
        """Inputs from [B, 1, ...] leaves. An episode's first frame fills the whole stack."""
        inputs = {}
        if self._flat:
            parts = [_flatten(leaf, observation[name]) for name, leaf in self._flat.items()]
            inputs[VECTOR] = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        for key, image in self.images.items():
            inputs[key] = image(observation[self._image_leaves[key]][:, 0])
        if self.stack == 1:
            return inputs
        if previous is None:
            return {key: np.concatenate([new] * self.stack, axis=1) for key, new in inputs.items()}
        return {
            key: np.concatenate([previous[key][:, new.shape[1] :], new], axis=1)
            for key, new in inputs.items()
        }


def _is_one_hot(leaf: Space) -> bool:
    return leaf.kind in ("Discrete", "MultiDiscrete")


def _width(leaf: Space) -> int:
    return int((leaf.high - leaf.low + 1).sum()) if _is_one_hot(leaf) else leaf.size


def _flatten(leaf: Space, values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(values), -1)
    if not _is_one_hot(leaf):
        return values.astype(np.float32, copy=False)
    counts = (leaf.high - leaf.low + 1).ravel()
    places = values - leaf.low.ravel() + (np.cumsum(counts) - counts)
    one_hot = np.zeros((len(values), int(counts.sum())), np.float32)
    np.put_along_axis(one_hot, places.astype(np.int64), 1.0, axis=1)
    return one_hot

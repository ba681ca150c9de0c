"""Bringing images of any layout into one: planes, [B, C, H, W]."""

import math

import numpy as np

from tfddpg.core.config import ObservationSettings
from tfddpg.core.errors import InputError
from tfddpg.core.spaces import FLOAT32_MAX, Space, field_name
from tfddpg.ops.arrays import HOST, Array, ops_for

SMALLEST_SIDE = 16
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


def area_weights(old: int, new: int) -> np.ndarray:
    """[new, old] weights that give each new pixel the mean of the old ones it covers."""
    edges = np.arange(new + 1) * (old / new)
    cells = np.arange(old)
    overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
    weights: np.ndarray = np.maximum(overlap, 0) * (new / old)
    return weights.astype(np.float32)


def channels_last(shape: tuple[int, ...], channels: str) -> bool:
    if len(shape) < 3:
        return False
    return shape[-1] <= shape[-3] if channels == "auto" else channels == "last"


def _sides(shape: tuple[int, ...], channels: str) -> tuple[int, ...]:
    return shape[-3:-1] if channels_last(shape, channels) else shape[-2:]


def range_key(leaf: str) -> str:
    """How `image_range` names a leaf. A dot would mean a setting inside it."""
    return leaf.replace(".", "/") or "observation"


def can_be_image(leaf: Space) -> bool:
    """Whether a leaf is [H, W], that with channels at either end, or a stack of the latter."""
    return leaf.kind == "Box" and 2 <= len(leaf.shape) <= 4


def looks_like_image(leaf: Space, channels: str) -> bool:
    """Whether a leaf is taken for an image when the user names none."""
    if not can_be_image(leaf):
        return False
    pixels = leaf.dtype == "uint8" and leaf.high.min() == 255
    return min(_sides(leaf.shape, channels)) >= (SMALLEST_SIDE // 2 if pixels else SMALLEST_SIDE)


class ImagePipeline:
    """Crops, greys and resizes one image leaf. uint8 stays uint8; the rest becomes float32.

    Attributes:
        shape: [C, H, W] of the result.
        low, high: The range that networks scale to [0, 1].
        is_normalised: Whether the policy's running statistics bring it into that range first.
    """

    def __init__(self, leaf: Space, settings: ObservationSettings, name: str) -> None:
        what = field_name("the observation", name)
        self._leaf_shape, self._last = leaf.shape, channels_last(leaf.shape, settings.channels)
        self._sides = height, width = _sides(leaf.shape, settings.channels)
        self._planes = planes = leaf.size // (height * width)
        self.dtype = "uint8" if leaf.dtype == "uint8" else "float32"
        self.low, self.high = float(leaf.low.min()), float(leaf.high.max())
        has_range = self.dtype == "uint8" or range_key(name) in settings.image_range
        as_a_whole = settings.normalize_images and not has_range
        self.is_normalised = settings.normalize_pixels or as_a_whole
        if self.is_normalised or not 0 < self.high - self.low < FLOAT32_MAX:
            self.low, self.high = 0.0, 1.0
        if not self.is_normalised:
            self.low, self.high = settings.image_range.get(range_key(name), (self.low, self.high))

        top, left, kept_height, kept_width = settings.crop or (0, 0, height, width)
        if top + kept_height > height or left + kept_width > width:
            raise InputError(
                f"crop={list(settings.crop or ())} (top, left, height, width) must lie inside "
                f"{what}, which is {height} high and {width} wide."
            )
        self._crop = np.s_[..., top : top + kept_height, left : left + kept_width]
        height, width = kept_height, kept_width

        colours = leaf.shape[-1 if self._last else -3] if len(leaf.shape) > 2 else 1
        self._grey = settings.greyscale and colours > 1
        if self._grey and colours % 3:
            raise InputError(
                f"greyscale needs RGB channels, but {what} has {colours} channels. Leave "
                "greyscale off, or have the environment give red, green and blue only."
            )

        self._resize = None
        most = settings.max_image_side or max(height, width)
        rows, columns = settings.resize or (min(height, most), min(width, most))
        if (rows, columns) != (height, width):
            self._resize = (
                area_weights(width, columns).T.copy(),
                area_weights(height, rows).T.copy(),
            )
            height, width = rows, columns
        self.shape = (planes // 3 if self._grey else planes, height, width)

    @property
    def places(self) -> np.ndarray | None:
        """Where each value of the flat result lay in the flat leaf. None if the sizes differ."""
        places = np.arange(math.prod(self._leaf_shape)).reshape(self._leaf_shape)
        if places.size != math.prod(self.shape):
            return None
        return (np.moveaxis(places, -1, -3) if self._last else places).ravel()

    def __call__(self, images: Array) -> Array:
        """[B, ...] raw images as [B, C, H, W]."""
        xp = ops_for(images)
        if self._last:
            images = xp.transpose(xp.reshape(images, (-1, *images.shape[-3:])), (0, 3, 1, 2))
        images = xp.reshape(images, (-1, self._planes, *self._sides))[self._crop]
        if self._grey or self._resize:
            images = xp.cast(images, "float32")
            if self._grey:
                red, green, blue = (images[:, colour::3] * LUMA[colour] for colour in range(3))
                images = red + green + blue
            for weights in self._resize or ():  # the width, and then the height
                images = xp.transpose(xp.matmul(images, weights), (0, 1, 3, 2))
            if self.dtype == "uint8":
                images = xp.rint(images)
        images = xp.cast(images, self.dtype)
        return np.ascontiguousarray(images) if xp is HOST else images

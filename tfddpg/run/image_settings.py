"""Which parts of an observation are images, and how they are scaled. Their spaces decide."""

from collections.abc import Iterator
from typing import Any

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, suggestion
from tfddpg.core.spaces import Space, field_name
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor, image_leaves
from tfddpg.nn.team_inputs import STATE
from tfddpg.ops.images import can_be_image, channels_last, range_key

_PIXEL_BOUNDS = (0, 1), (0, 255), (-1, 1)
#: The least side of a camera's picture, and the widest bounds of its values.
_CAMERA_SIDE, _CAMERA_RANGE = 32, 2**16


def _images(spec: EnvSpec, config: AlgorithmConfig) -> dict[str, Space]:
    """By their names in `image_range`. Those of a global state do not follow `image_keys`."""
    found = {
        range_key(name): group.observation.leaves[name]
        for group in spec.groups
        for name in image_leaves(group.observation, config)
    }
    if spec.state and config.needs(spec).state:
        names = image_leaves(spec.state, config.model_copy(update={"image_keys": None}))
        found |= {f"{STATE}/{range_key(name)}": spec.state.leaves[name] for name in names}
    return found


def _is_table(leaf: Space) -> bool:
    """Whether it has two dimensions, and neither the bounds of pixels nor a camera's shape."""
    if len(leaf.shape) != 2 or leaf.dtype == "uint8":
        return False
    low, high = float(leaf.low.flat[0]), float(leaf.high.flat[0])
    if (leaf.low != low).any() or (leaf.high != high).any():
        return True
    height, width = leaf.shape
    is_camera = min(height, width) >= _CAMERA_SIDE and (
        height == width or high - low <= _CAMERA_RANGE
    )
    return not (is_camera or (low, high) in _PIXEL_BOUNDS)


def image_settings(spec: EnvSpec, config: AlgorithmConfig) -> dict[str, Any]:
    """A new run's `image_keys` and `normalize_images`, where they are not the defaults."""
    images = _images(spec, config)
    for key in config.image_range.keys() - images.keys() if images else ():
        raise InputError(
            f"image_range names {key!r}, but the images are {', '.join(images)}."
            + suggestion(key, images)
        )
    if config.has_own_encoder:  # it was written for the inputs as their spaces describe them
        return {}
    unscaled = {k: x for k, x in images.items() if x.dtype != "uint8"}
    unscaled = {k: x for k, x in unscaled.items() if k not in config.image_range}
    settings: dict[str, Any] = {}
    names = {tuple(image_leaves(group.observation, config)) for group in spec.groups}
    if config.image_keys is None and config.policy != "CnnPolicy" and len(names) == 1:
        (candidates,) = names
        keys = [key for key in map(range_key, candidates) if key in unscaled]
        if tables := [key for key in keys if _is_table(unscaled[key])]:
            kept = [name for name in candidates if range_key(name) not in tables]
            settings["image_keys"] = [name or "observation" for name in kept]
            unscaled = {key: leaf for key, leaf in unscaled.items() if key not in tables}
    if unscaled:
        settings["normalize_images"] = True
    return settings


def describe_inputs(spec: EnvSpec, config: AlgorithmConfig) -> Iterator[str]:
    """A line for each part of an observation that has two or more dimensions."""
    for group in spec.groups:
        preprocessor = Preprocessor(group.observation, config)
        for key, image in preprocessor.images.items():
            (planes, height, width), dtype = preprocessor.columns[key]
            shape = group.observation.leaves[preprocessor.image_leaves[key]].shape
            scale = f"from {image.low:g} to {image.high:g}"
            if image.is_normalised:
                scale = "by its running mean and variance"
            line = f"The networks see {key} as {height}x{width}x{planes} {dtype}, scaled {scale}"
            if len(shape) > 2:
                end = "last" if channels_last(shape, config.channels) else "first"
                line += f", and read with channels {end}"
            yield line
        for name in preprocessor.flat_shapes:
            if can_be_image(leaf := group.observation.leaves[name]):
                yield (
                    f"The networks see {field_name('observation', name)} as a table of "
                    f"{leaf.size:,} numbers, and not as an image"
                )

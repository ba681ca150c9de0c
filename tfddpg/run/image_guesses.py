"""Which parts of an observation are images, and how they are scaled, by their first values."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, notice, suggestion
from tfddpg.core.records import Trajectory
from tfddpg.core.spaces import FLOAT32_MAX, Space, field_name
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.first_look import looking
from tfddpg.nn.inputs import Preprocessor, image_leaves
from tfddpg.nn.team_inputs import STATE
from tfddpg.ops.images import can_be_image, channels_last, range_key

Range = tuple[float, float]
_RESETS = 3
#: Values that fill less of their bounds are lost in them. A blank start shows nothing, so the
#: bounds must then be no wider than a camera's.
_LEAST_FILL, _WIDEST = 0.01, 256
#: Pixels that stay below this share of their bound get a notice.
_DIM = 1 / 16
#: Values up to this size need no scaling.
_MODERATE = 10.0


def _images(spec: EnvSpec, config: AlgorithmConfig) -> dict[str, Space]:
    """By their names in `image_range`. Those of a global state are guessed with no settings."""
    found = {
        range_key(name): group.observation.leaves[name]
        for group in spec.groups
        for name in image_leaves(group.observation, config)
    }
    if spec.state and config.needs(spec).state:
        names = image_leaves(spec.state, config.model_copy(update={"image_keys": None}))
        found |= {f"{STATE}/{range_key(name)}": spec.state.leaves[name] for name in names}
    return found


def _first_values(env: EnvInstance, config: AlgorithmConfig) -> dict[str, np.ndarray]:
    """The distinct values of each part of the first observations, in order."""
    seen = defaultdict(list)
    with looking(env, config.step_timeout) as look:
        for number in range(_RESETS):
            views, state = look.observations(look.reset(number))
            for view in views.values():
                for name, values in view.observation.items():
                    seen[range_key(name)].append(values[view.acting].ravel())
            for name, values in (state or {}).items():
                seen[f"{STATE}/{range_key(name)}"].append(values.ravel())
    return {name: np.unique(np.concatenate(parts)).astype(float) for name, parts in seen.items()}


def _better_range(leaf: Space, values: np.ndarray) -> Range | None:
    """The range to scale by, if the bounds would make the values vanish or leave them huge."""
    low, high = float(leaf.low.min()), float(leaf.high.max())
    least, most = (values[0], values[-1]) if values.size else (0.0, 0.0)
    width, spread = high - low, most - least
    dark = (low, high) == (0, 255) and most != 1 and not (values % 1).any()
    fills = spread >= _LEAST_FILL * width or dark or (not spread and width <= _WIDEST)
    if width < FLOAT32_MAX and fills and low - width <= least and most <= high + width:
        return None
    if max(-least, most) <= _MODERATE and (spread >= _LEAST_FILL or not spread):
        return 0.0, 1.0
    if 0 <= least <= most <= 255 and spread > _MODERATE:
        return 0.0, 255.0
    return (float(least), float(most)) if spread else (float(least), float(least) + 1)


def _is_table(leaf: Space, misfit: bool) -> bool:
    """Two dimensions, with bounds that no camera has and a shape that few have."""
    if len(leaf.shape) != 2 or leaf.dtype == "uint8":
        return False
    by_column = (leaf.low != leaf.low.flat[0]).any() or (leaf.high != leaf.high.flat[0]).any()
    of_pixels = (leaf.low.min(), leaf.high.max()) in ((0, 1), (0, 255), (-1, 1))
    large_square = leaf.shape[0] == leaf.shape[1] >= 32
    return bool(by_column or (misfit and not of_pixels and not large_square))


def guess_images(env: EnvInstance, config: AlgorithmConfig) -> dict[str, Any]:
    """The settings that hold a new run's guesses. Those that the user has given stay."""
    spec = spec_of(env)
    images, tables, ranges = _images(spec, config), set(), dict(config.image_range)
    for key in ranges.keys() - images.keys() if images else ():
        raise InputError(
            f"image_range names {key!r}, but the images are {', '.join(images)}."
            + suggestion(key, images)
        )
    doubtful = {k: x for k, x in images.items() if x.dtype != "uint8" and k not in ranges}
    # An encoder of the user's was written for the inputs as their spaces describe them.
    values = _first_values(env, config) if doubtful and not config.has_own_encoder else {}
    free = config.image_keys is None and config.policy != "CnnPolicy"
    free &= len({tuple(group.observation.leaves) for group in spec.groups}) == 1
    free &= len({tuple(image_leaves(group.observation, config)) for group in spec.groups}) == 1
    for key in doubtful.keys() & values.keys():
        leaf, better = doubtful[key], _better_range(doubtful[key], values[key])
        if free and not key.startswith(f"{STATE}/") and _is_table(leaf, better is not None):
            tables.add(key)
            notice(
                f"{key} is taken for a table and not for an image, because of its bounds: {leaf}. "
                "If it is an image, name it in image_keys."
            )
        elif better and (better != (0, 1) or leaf.high.max() - leaf.low.min() < FLOAT32_MAX):
            ranges[key] = better
            notice(
                f"the first values of {key} do not suit its bounds in {leaf}, so it is scaled as "
                f"if they were {better[0]:g} to {better[1]:g}. Set image_range.{key}=LOW,HIGH to "
                "choose."
            )
    guessed: dict[str, Any] = {"image_range": ranges} if ranges else {}
    kept = [
        n for n in image_leaves(spec.groups[0].observation, config) if range_key(n) not in tables
    ]
    if free and (kept or tables):
        guessed["image_keys"] = [name or "observation" for name in kept]
    ends = {channels_last(x.shape, config.channels) for x in images.values() if len(x.shape) > 2}
    if free and kept and len(ends) == 1:
        guessed["channels"] = "last" if ends.pop() else "first"
    return guessed


class PixelWatch:
    """Says if a run's first uint8 images hold labels and not pixels. Dark ones may look alike."""

    def __init__(self, spec: EnvSpec, config: AlgorithmConfig) -> None:
        self._unseen = {}
        for group in spec.groups:
            preprocessor = Preprocessor(group.observation, config)
            prefix = f"{group.name}/" if config.acts_by_agent(spec) else ""
            for column, image in preprocessor.images.items():
                key = range_key(preprocessor.image_leaves[column])
                if image.dtype == "uint8" and key not in config.image_range:
                    self._unseen[prefix + column] = key, image.high

    def __call__(self, rollout: Trajectory) -> None:
        """Look at each image in the first rollout in which it is not black."""
        for column in self._unseen.keys() & rollout.observation.keys():
            if most := int(rollout.observation[column].max()):
                key, high = self._unseen.pop(column)
                if most < _DIM * high:
                    notice(
                        f"the first values of {key} reach only {most}, but it is scaled by its "
                        f"bound of {high:g}. If they stay so small, start the run again with "
                        f"image_range.{key}=0,{most}."
                    )


def describe_inputs(spec: EnvSpec, config: AlgorithmConfig) -> Iterator[str]:
    """A line for each part of an observation that has two or more dimensions."""
    for group in spec.groups:
        preprocessor = Preprocessor(group.observation, config)
        for key, image in preprocessor.images.items():
            (planes, height, width), dtype = preprocessor.columns[key]
            shape = group.observation.leaves[preprocessor.image_leaves[key]].shape
            end = "last" if channels_last(shape, config.channels) else "first"
            yield (
                f"The networks see {key} as {height}x{width}x{planes} {dtype}, scaled from "
                f"{image.low:g} to {image.high:g}"
                + f", and read with channels {end}"
                * (len(shape) > 2)
            )
        for name in preprocessor.flat_shapes:
            if can_be_image(leaf := group.observation.leaves[name]):
                yield (
                    f"The networks see {field_name('observation', name)} as a table of "
                    f"{leaf.size:,} numbers, and not as an image"
                )

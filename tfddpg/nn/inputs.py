"""From raw observations to network inputs. This happens before replay, and has no weights.

Inputs are a flat dict: `vector`, [B, D] float32, holds everything that is not an image, and each
image is [B, C, H, W] under `image` or `image.NAME`. Stacked frames come oldest first. Where actions
are chosen from options, `legal` is their [B, A] mask, all true if the environment gives none.
"""

from typing import NamedTuple

import numpy as np

from tfddpg.core.config import ObservationSettings
from tfddpg.core.errors import InputError, suggestion
from tfddpg.core.masks import option_counts
from tfddpg.core.records import Observations
from tfddpg.core.spaces import Arrays, Space, field_name
from tfddpg.core.spec import Group
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.images import ImagePipeline, can_be_image, looks_like_image

VECTOR, LEGAL = "vector", "legal"


class Column(NamedTuple):
    """The shape and dtype of one input, without the batch."""

    shape: tuple[int, ...]
    dtype: str


def image_leaves(space: Space, settings: ObservationSettings) -> list[str]:
    """The names of the leaves that are kept as images."""
    leaves = space.leaves
    if settings.image_keys is None:
        found = [name for name, leaf in leaves.items() if looks_like_image(leaf, settings.channels)]
        if settings.policy == "MlpPolicy":  # it scales pixels, and takes other numbers as they are
            return [name for name in found if leaves[name].dtype == "uint8"]
        return found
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
    """Flattens, one-hot encodes, prepares images and stacks frames. In a graph too.

    Attributes:
        image_leaves: The observation's leaf behind each image input.
        flat_shapes: The leaves in one frame of `vector`, in order, each with its shape there.
    """

    def __init__(self, space: Space, settings: ObservationSettings, options: int = 0) -> None:
        self.stack, self.options = settings.frame_stack, options
        names = image_leaves(space, settings)
        if settings.policy == "CnnPolicy" and not names:
            raise InputError(
                f"CnnPolicy needs an image, but the observation is {space}. Use MlpPolicy, or name "
                "the image in image_keys."
            )
        self.image_leaves = {field_name("image", name): name for name in names}
        self.images = {
            key: ImagePipeline(space.leaves[name], settings, name)
            for key, name in self.image_leaves.items()
        }
        self._flat = {n: _Flattener(leaf) for n, leaf in space.leaves.items() if n not in names}
        self.flat_shapes = {name: flatten.shape for name, flatten in self._flat.items()}
        self.vector_size = self.stack * sum(int(np.prod(s)) for s in self.flat_shapes.values())

        self.columns: dict[str, Column] = {}
        if self._flat:
            self.columns[VECTOR] = Column((self.vector_size,), "float32")
        for key, image in self.images.items():
            planes, height, width = image.shape
            self.columns[key] = Column((planes * self.stack, height, width), image.dtype)
        if options:
            self.columns[LEGAL] = Column((options,), "bool")
        self._all_legal = np.ones((0, options), bool)

    @property
    def least_bytes(self) -> int:
        """What a step's inputs add to a replay, if each image gains one grey or colour frame."""
        total = 2 * 4 * (self.vector_size + self.options)
        for image in self.images.values():
            planes, height, width = image.shape
            new_planes = 3 if planes % 3 == 0 else 1
            total += new_planes * height * width * np.dtype(image.dtype).itemsize
            total += 2 * 8 * planes * self.stack
        return total

    @staticmethod
    def of(group: Group, settings: ObservationSettings) -> "Preprocessor":
        """The one for a group's observations and masks."""
        return Preprocessor(group.observation, settings, sum(option_counts(group.action)))

    def __call__(self, observation: Arrays, previous: Arrays | None) -> Arrays:
        """Inputs from [B, 1, ...] leaves. An episode's first frame fills the whole stack."""
        inputs = {}
        if self._flat:
            parts = [flatten(observation[name]) for name, flatten in self._flat.items()]
            inputs[VECTOR] = ops_for(parts[0]).concat(parts)
        for key, image in self.images.items():
            inputs[key] = image(observation[self.image_leaves[key]][:, 0])
        if self.stack > 1:
            for key, new in inputs.items():
                older = [previous[key][:, new.shape[1] :]] if previous else [new] * (self.stack - 1)
                inputs[key] = ops_for(new).concat([*older, new], 1)
        return inputs

    @property
    def vectors(self) -> dict[str, int]:
        """The length of each input that a normaliser can standardise, by name."""
        return {VECTOR: self.vector_size} if self.vector_size else {}

    @property
    def normalised_images(self) -> list[str]:
        """The inputs that `normalize_images` or `normalize_pixels` applies to."""
        return [key for key, image in self.images.items() if image.is_normalised]

    @property
    def bounds(self) -> np.ndarray:
        """[2, D] the least and the greatest value of each entry of `vector`."""
        return np.hstack([flatten.bounds for flatten in self._flat.values()] * self.stack)

    def places(self, leaf: str) -> np.ndarray:
        """[frames, size] where a leaf that is no image lies in `vector`."""
        sizes = [int(np.prod(shape)) for shape in self.flat_shapes.values()]
        at = list(self.flat_shapes).index(leaf)
        return np.arange(self.vector_size).reshape(self.stack, -1)[:, sum(sizes[:at]) :][
            :, : sizes[at]
        ]

    def of_group(self, group: str) -> "Preprocessor":
        """Itself, as a team's gives that of one group."""
        return self

    def cuts_window(self, inputs: Arrays) -> Array:
        """False: only in a team can time run out for one agent while the episode goes on."""
        return False

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """The inputs of the only player, with its mask."""
        (view,) = observations.views.values()
        inputs = self(view.observation, previous)
        if self.options:
            if self._all_legal.shape[0] != view.alive.shape[0]:
                self._all_legal = np.ones((view.alive.shape[0], self.options), bool)
            inputs[LEGAL] = self._all_legal if view.legal is None else view.legal[:, 0]
        return inputs


class _Flattener:
    """One leaf as float32 [B, N]. Discrete values become one-hot."""

    def __init__(self, leaf: Space) -> None:
        self._size, self.shape = leaf.size, leaf.shape
        self._sources, self.bounds = None, np.stack([leaf.low.ravel(), leaf.high.ravel()])
        if leaf.kind in ("Discrete", "MultiDiscrete"):
            counts, lows = option_counts(leaf), leaf.low.ravel().astype(np.int64)
            self._sources = np.repeat(np.arange(leaf.size), counts)
            self._values = np.concatenate([np.arange(n) for n in counts]) + lows[self._sources]
            self.shape = (sum(counts),)
            self.bounds = np.stack([np.zeros(self.shape), np.ones(self.shape)])

    def __call__(self, values: Array) -> Array:
        xp = ops_for(values)
        values = xp.reshape(values, (-1, self._size))
        if self._sources is not None:
            values = xp.equal(xp.take(xp.cast(values, "int64"), self._sources), self._values)
        return xp.cast(values, "float32")

"""The ported classes' arguments, in the library's terms."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.core.config import NETWORK_ROLES, AlgorithmConfig, ObservationSettings, RunSettings
from tfddpg.core.errors import InputError, brief
from tfddpg.core.spaces import Arrays, BadValueError, Space
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import require_bounded

C = TypeVar("C", bound=AlgorithmConfig)

#: What holds for every class whose loop the user writes.
_IN_OWN_LOOP = {"checkpoint_every": 100_000, "warmup": "policy", "eval_every": 0}
#: The ported DDPG's rhythm and exploration, whatever the state.
PORTED = {"learning_starts": 101, "noise": "ou", "n_steps": 1}
#: Its networks and their training. It had images only, so vectors get the library's defaults.
PORTED_IMAGES = {
    "image_keys": ("observation",),
    "channels": "last",
    "net_arch": (512,),
    "features_dim": 0,
    "layer_norm": False,
    "conv_layers": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "conv_padding": "same",
    "share_encoder": False,
    "batch_size": 32,
    "tau": 0.001,
    "learning_rate": 1e-6,
    "critic_weight_decay": 0.01,
    "saturation_penalty": 0.0,
}

_KEPT = {"seed", "checkpoint_every", "checkpoint_minutes", "keep_checkpoints", "log_every"}
_NEED_AN_ENV = {
    *RunSettings.model_fields,
    *ObservationSettings.model_fields,
    "warmup",
    "noise_schedule",
} - {
    *_KEPT,
    "device",
    "normalize_observations",
}


class Sizes:
    """`state_dim`, `state_channel` and `action_dim`.

    A state is [state_dim, state_dim, state_channel], or [height, width, state_channel] if
    `state_dim` is a pair. With a `state_channel` of 0 or None it is a vector, [state_dim].
    """

    def __init__(self, state_dim: Any, state_channel: Any, action_dim: Any) -> None:
        self.is_image = state_channel not in (0, None)
        sides = tuple(state_dim) if isinstance(state_dim, tuple | list) else (state_dim, state_dim)
        self.shape = (*sides, state_channel) if self.is_image else (state_dim,)
        self.actions = action_dim
        if len(sides) != 2 or not all(
            isinstance(n, Integral) and int(n) >= 1 for n in (*self.shape, action_dim)
        ):
            raise InputError(
                "Expected state_dim, state_channel and action_dim as whole numbers, such as "
                "(84, 4, 2) for 84x84x4 images or (3, 0, 1) for vectors of 3, but got "
                f"({brief(state_dim)}, {brief(state_channel)}, {brief(action_dim)})."
            )

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.shape))}-{self.actions}"

    def config(self, settings: Mapping[str, Any]) -> DDPGConfig:
        """The ported defaults with the user's `settings`."""
        defaults = PORTED | (PORTED_IMAGES if self.is_image else {})
        config = ported_config(DDPGConfig, defaults, settings, ["lr_schedule"])
        config.check_noise(self.actions, "this agent")
        return config

    def space(self, dtype: str = "uint8") -> Space:
        """The states. Bytes are scaled to [0, 1], and floats are taken as they come."""
        if self.is_image and dtype == "uint8":
            return Space.leaf("Box", self.shape, "uint8", 0, 255)
        return floats(*self.shape)

    def dtype_of(self, states: Any) -> str:
        """How states like these are kept: images of whole numbers as bytes, all else as floats."""
        return "uint8" if self.is_image and np.asarray(states).dtype.kind in "iu" else "float32"


class StateReader:
    """Checks states and turns them into network inputs.

    Attributes:
        dtype: What every state is cast to, once a replay has settled that.
    """

    def __init__(self, sizes: Sizes, config: DDPGConfig) -> None:
        self._sizes = sizes
        self._spaces = {dtype: sizes.space(dtype) for dtype in ("uint8", "float32")}
        self.preprocessors = {dtype: Preprocessor(s, config) for dtype, s in self._spaces.items()}
        self.dtype: str | None = None

    def __call__(self, states: Any, what: str, dtype: str | None = None) -> Arrays:
        """Inputs for a batch of states."""
        try:
            dtype = self.dtype or dtype or self._sizes.dtype_of(states)
            array = self._spaces[dtype].read(states, what, np.shape(states)[:1])
        except ValueError as error:
            hint = " For a vector, pass 0 as state_channel." * (
                self._sizes.is_image and "shape" in str(error)
            )
            raise InputError(f"{error}.{hint}") from None
        return self.preprocessors[dtype]({"": array[:, None]}, None)


def floats(*shape: int) -> Space:
    """A Box without bounds."""
    return Space.leaf("Box", shape, "float32", -np.inf, np.inf)


def options(count: int) -> Space:
    """A Discrete space."""
    return Space.leaf("Discrete", (), "int64", 0, count - 1)


def numbers(value: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    """Finite float32s of this shape. Axes of length 1 may be missing or spare."""
    try:
        array = np.asarray(value)
        if array.squeeze().shape == tuple(side for side in shape if side != 1):
            array = array.reshape(shape)
        return floats(*shape).read(array, what)
    except (BadValueError, ValueError) as error:
        raise InputError(f"{error}.") from None


def picks(actions: np.ndarray, count: int, given: Any) -> np.ndarray:
    """`numbers` as int64, if each is one of `count` options. The error shows what was `given`."""
    if not np.isin(actions, np.arange(count)).all():
        raise InputError(f"action should be from 0 to {count - 1}, but is {brief(given)}.")
    return actions.astype(np.int64)


def action_box(size: int, low: Any, high: Any, algorithm: str) -> Space:
    """The space of `action_low` and `action_high`."""
    try:
        space = Space.leaf("Box", (size,), "float32", low, high)
    except (ValueError, TypeError):
        space = None
    if space is None or not (space.low <= space.high).all():
        raise InputError(
            f"action_low and action_high should be numbers, or {size} numbers each, with low not "
            f"above high, but are {low} and {high}."
        )
    require_bounded(space, algorithm, "this agent")
    return space


def ported_config(
    kind: type[C], defaults: Mapping[str, Any], settings: Mapping[str, Any], refused: Iterable[str]
) -> C:
    """A class's defaults with the user's settings, which must need no environment."""
    config = kind.layered(_IN_OWN_LOOP, defaults, settings)
    if unusable := sorted(settings.keys() & {*_NEED_AN_ENV, *refused}):
        raise InputError(
            f"{', '.join(unusable)} can take effect only where tfddpg steps the environment. "
            "Do that part in your own loop, or use tfddpg.train."
        )
    for role in filter(config.names_model, ["encoder", *NETWORK_ROLES, "auxiliary"]):
        raise InputError(f"{role} needs tfddpg.train: the ported classes build their own networks.")
    if config.training_mode:
        raise InputError("training_mode needs tfddpg.train: the ported classes never use it.")
    return config


def require_whole(**sizes: Any) -> list[int]:
    """The sizes, if each is a whole number from 1."""
    for name, size in sizes.items():
        if not isinstance(size, Integral) or int(size) < 1:
            raise InputError(f"{name} should be a whole number from 1, but is {brief(size)}.")
    return [int(size) for size in sizes.values()]

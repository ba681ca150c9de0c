"""What DDPG, TD3 and SAC do with images: DrQ-v2 (Yarats et al. 2022), at a size for a CPU."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.off_policy import OffPolicyConfig

_SIDE = 48
_LARGE = {"conv_layers": ((32, 4, 4), (32, 4, 2), (32, 3, 1)), "random_shift": 2}
_SMALL = {"conv_layers": ((32, 2, 2), (32, 3, 2), (32, 3, 1)), "random_shift": 1}
#: In an image below 16 pixels every pixel counts, as on a board, so none is skipped or shifted.
_BOARD = {"conv_layers": ((16, 3, 1), (32, 3, 1))}
#: By the least side. Without padding, strides leave an edge unseen unless they fit, as they do 48.
_BY_SIDE: dict[int, dict[str, Any]] = {
    _SIDE: _LARGE,
    36: _LARGE | {"conv_padding": "same"},
    16: _SMALL | {"conv_padding": "same"},
    0: _BOARD | {"conv_padding": "same"},
}

CAR_RACING = {
    "steps": 100_000,
    "action_repeat": 4,
    "frame_stack": 3,
    "greyscale": True,
    "gamma": 0.98,
}


class PixelConfig(OffPolicyConfig):
    """A single agent's preset for images."""

    image_preset: ClassVar[Mapping[str, Any]] = {
        **OffPolicyConfig.image_preset,
        "batch_size": 64,
        "learning_rate": 5e-4,
        "n_steps": 3,
        "net_arch": (128, 128),
        "layer_norm": True,
        "center_images": True,
        "features_activation": "tanh",
        "normalize_rewards": True,
        "eval_episodes": 5,
    }

    def preset_for_images(self, side: int) -> dict[str, Any]:
        preset = super().preset_for_images(side)
        if self.policy == "MlpPolicy":
            return preset | {"center_images": False}
        fitted = next(own for least, own in _BY_SIDE.items() if side >= least)
        if self.has_own_encoder or self.conv_layers is not None:  # made for the images as they are
            return preset | {"random_shift": fitted.get("random_shift", 0)}
        return preset | fitted | {"max_image_side": _SIDE}

"""What DDPG, TD3 and SAC do with images: DrQ-v2 (Yarats et al. 2022), at a size for a CPU."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig

_SIDE = 48
#: The convolutions and the shift, for images of at least each side. In one below 16 pixels every
#: pixel counts, as on a board, so nothing is skipped or shifted.
_BY_SIDE: dict[int, dict[str, Any]] = {
    36: {"conv_layers": ((32, 4, 4), (32, 3, 2), (32, 3, 1)), "random_shift": 2},
    16: {"conv_layers": ((32, 2, 2), (32, 3, 2), (32, 3, 1)), "random_shift": 1},
    0: {"conv_layers": ((16, 3, 1), (32, 3, 1))},
}

CAR_RACING = {
    "steps": 100_000,
    "action_repeat": 4,
    "frame_stack": 3,
    "greyscale": True,
    "gamma": 0.97,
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
        if self.encoder or self.conv_layers is not None:  # it was made for the images as they are
            return preset | {"random_shift": fitted.get("random_shift", 0)}
        return preset | fitted | {"max_image_side": _SIDE}

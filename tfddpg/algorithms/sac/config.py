"""SAC's settings and presets."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig
from tfddpg.core.config import setting, with_default
from tfddpg.core.errors import InputError
from tfddpg.core.spaces import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_codec, require_bounded


class SACConfig(OffPolicyConfig):
    """Settings for SAC (Haarnoja et al. 2018)."""

    learning_rate: float = with_default(OffPolicyConfig, "learning_rate", 3e-4)
    n_critics: int = setting(2, "Q functions, of which the lowest counts.", ge=1, le=64, fixed=True)
    ent_coef: float = setting(
        1.0, "The temperature: the weight of entropy. If it is learnt, its start.", gt=0, fixed=True
    )
    learn_ent_coef: bool = setting(
        True, "Learn the temperature, so that entropy approaches target_entropy.", fixed=True
    )
    target_entropy: float | None = setting(
        None,
        "By default minus the number of continuous actions, or half the entropy of uniform "
        "discrete ones.",
    )
    target_update_interval: int = setting(1, "Updates for each move of the targets.", ge=1)

    default_env: ClassVar[str] = "Pendulum-v1"
    image_preset: ClassVar[Mapping[str, Any]] = {**OffPolicyConfig.image_preset, "layer_norm": True}
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "Pendulum-v1": {
            "steps": 20_000,
            "net_arch": (64, 64),
            "batch_size": 128,
            "learning_rate": 1e-3,
            "gamma": 0.98,
            "n_steps": 3,
            "eval_every": 2_000,
            "checkpoint_every": 5_000,
        },
    }
    probe_preset: ClassVar[Mapping[str, Any]] = {
        **OffPolicyConfig.probe_preset,
        "ent_coef": 1e-3,  # the probes' known values leave entropy out
    }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        space = spec.solo.action
        if space.kind != "Discrete":
            if any(leaf.kind != "Box" for leaf in space.leaves.values()):
                raise InputError(
                    f"SAC needs one Discrete action or continuous ones (Boxes), but {env_name} has "
                    f"{space}. Wrap it so that it takes one of those."
                )
            require_bounded(space, "SAC", env_name)
        self.check_replay(Preprocessor(spec.solo.observation, self), action_codec(space).size)

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"n_critics", "learn_ent_coef"}

    def idle(self, has_images: bool, has_vector: bool) -> dict[str, str]:
        idle = super().idle(has_images, has_vector)
        if not self.learn_ent_coef:
            idle["target_entropy"] = "learn_ent_coef is false"
        elif self.init_from:
            idle["ent_coef"] = "the learnt temperature comes with the weights"
        return idle

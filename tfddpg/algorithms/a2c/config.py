"""A2C's settings: PPO's, with one update on each short rollout."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.limits import MAX_ROLLOUT
from tfddpg.core.settings import setting, with_default
from tfddpg.core.spec import EnvSpec


class A2CConfig(PPOConfig):
    """Settings for A2C (Mnih et al. 2016). The defaults are Stable-Baselines3's."""

    learning_rate: float = setting(7e-4, "The learning rate of the optimiser.", gt=0)
    n_steps: int = with_default(PPOConfig, "n_steps", 5)
    n_epochs: int = with_default(PPOConfig, "n_epochs", 1)
    batch_size: int = setting(MAX_ROLLOUT, "Steps per update. By default, a whole rollout.", ge=1)
    gae_lambda: float = with_default(PPOConfig, "gae_lambda", 1.0)
    normalize_advantage: bool = with_default(PPOConfig, "normalize_advantage", False)
    use_rms_prop: bool = setting(True, "Optimise with RMSprop, and not with Adam.", fixed=True)
    rms_prop_eps: float = setting(1e-5, "RMSprop's epsilon.", gt=0)
    rms_prop_tf_like: bool = setting(
        False,
        "Use TensorFlow 1's RMSprop, as RMSpropTFLike does: the mean square starts at 1, and "
        "epsilon is added beneath the root.",
        fixed=True,
    )

    title: ClassVar[str] = "A2C"
    league_play: ClassVar[bool] = False
    skips_padding: ClassVar[bool] = True
    search_space: ClassVar[Mapping[str, Any]] = {
        **AlgorithmConfig.search_space,
        "gae_lambda": [0.9, 0.95, 1.0],
        "ent_coef": [0.0, 0.001, 0.01, 0.05],
    }
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "CartPole-v1": {"steps": 300_000, "num_envs": 8, "lr_schedule": "linear"}
    }
    vector_preset: ClassVar[Mapping[str, Any]] = {}
    image_preset: ClassVar[Mapping[str, Any]] = {
        "n_steps": 32,
        "activation": "relu",
        "features_dim": 128,
        "normalize_rewards": True,
    }
    atari_preset: ClassVar[Mapping[str, Any]] = {  # RL Zoo's
        "steps": 10_000_000,
        "num_envs": 16,
        "net_arch": (),
        "ent_coef": 0.01,
        "vf_coef": 0.25,
        "rms_prop_tf_like": True,
        "eval_every": 250_000,
    }
    probe_preset: ClassVar[Mapping[str, Any]] = {
        "net_arch": (32, 32),
        "n_steps": 2,
        "learning_rate": 2e-3,
    }

    fast_preset = AlgorithmConfig.fast_preset

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        clipping = ["clip_range", "clip_range_vf", "clip_schedule", "target_kl"]
        unused |= dict.fromkeys(clipping, "A2C compares no old policy with the new, as PPO does")
        if not self.use_rms_prop:
            unused |= dict.fromkeys(["rms_prop_eps", "rms_prop_tf_like"], "use_rms_prop is false")
        return unused

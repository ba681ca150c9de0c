"""A2C's settings: PPO's, with one update on each short rollout."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.core.limits import MAX_ROLLOUT
from tfddpg.core.settings import setting, with_default
from tfddpg.presets import with_presets


@with_presets("a2c")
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
    lacks: ClassVar[Mapping[str, str]] = {
        "A2C compares no old policy with the new, as PPO does": "clip_range clip_range_vf "
        "clip_schedule target_kl kl_ceiling magnet_coef magnet_rate log_barrier"
    }
    only_with: ClassVar[Mapping[str, str]] = {"use_rms_prop=true": "rms_prop_eps rms_prop_tf_like"}

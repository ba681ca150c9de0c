"""The settings and presets of DQN and QR-DQN."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.q_learning import QLearningConfig
from tfddpg.core.settings import Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_size

_SMALL_TASK = {
    "net_arch": (64, 64),
    "train_freq": 32,
    "gradient_steps": 16,
    "learning_rate": 1e-3,
    "lr_schedule": "linear",
    "eval_every": 20_000,
}


class DQNConfig(QLearningConfig):
    """Settings for DQN (Mnih et al. 2015), under Stable-Baselines3's names."""

    net_arch: Widths = with_default(OffPolicyConfig, "net_arch", (128, 128))
    learning_rate: float = with_default(OffPolicyConfig, "learning_rate", 5e-4)
    batch_size: int = with_default(OffPolicyConfig, "batch_size", 128)
    n_steps: int = with_default(OffPolicyConfig, "n_steps", 3)
    train_freq: int = with_default(OffPolicyConfig, "train_freq", 4)
    gradient_steps: int = with_default(OffPolicyConfig, "gradient_steps", 2)
    dueling: bool = setting(
        True, "The head gives a state's value and each action's advantage apart.", fixed=True
    )
    n_quantiles: int = setting(
        1,
        "Quantiles of the return that are learnt for each action. With 1, its mean is learnt.",
        ge=1,
        le=256,
        fixed=True,
    )
    adam_epsilon: float | None = setting(
        None, "Adam's epsilon. By default 1e-8, or with quantiles 0.01 / batch_size.", gt=0
    )

    title: ClassVar[str] = "DQN"
    default_env: ClassVar[str] = "CartPole-v1"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "CartPole-v1": _SMALL_TASK | {"steps": 60_000},
        "MountainCar-v0": _SMALL_TASK
        | {"steps": 120_000, "normalize_observations": True}
        | {"learning_rate": 3e-3, "gamma": 0.98, "n_steps": 4},
        "LunarLander-v3": _SMALL_TASK
        | {"steps": 300_000, "net_arch": (128, 128), "gradient_steps": 8},
    }
    goal_preset: ClassVar[Mapping[str, Any]] = {**OffPolicyConfig.goal_preset, "tau": 1.0}
    image_preset: ClassVar[Mapping[str, Any]] = {
        "batch_size": 32,
        "buffer_size": 100_000,
        "learning_rate": 2.5e-4,
        "gradient_steps": 1,
        "target_update_interval": 1_000,
        "features_dim": 128,
        "net_arch": (128,),
    }
    atari_preset: ClassVar[Mapping[str, Any]] = {
        "steps": 2_000_000,
        "conv_layers": ((16, 8, 4), (32, 4, 2), (32, 3, 1)),
        "features_dim": 256,
        "net_arch": (),
        "mixed_precision": True,
        "num_envs": 4,
        "train_freq": 2,
        "gradient_steps": 1,
        "batch_size": 64,
        "learning_rate": 3e-4,
        "adam_epsilon": 1.5e-4,
        "double_q": False,  # it would cost a fifth of the time
        "n_steps": 5,
        "buffer_size": 200_000,
        "learning_starts": 10_000,
        "target_update_interval": 2_000,
        "exploration_fraction": 0.04,
        "exploration_final_eps": 0.01,
        "eval_every": 100_000,
        "eval_episodes": 5,
    }

    def sb3_preset(self) -> dict[str, Any]:
        return super().sb3_preset() | {
            "net_arch": () if self.policy == "CnnPolicy" else (64, 64),
            "learning_rate": 1e-4,
            "learning_starts": 100,
            "batch_size": 32,
            "gradient_steps": 1,
            "n_steps": 1,
            "target_update_interval": 10_000,
            "double_q": False,
            "dueling": False,
        }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        self.check_replay(Preprocessor.of(spec.solo, self), action_size(spec.solo.action))

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"dueling", "n_quantiles"}

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        unused["share_encoder"] = f"{self.title} has one network"
        if self.critic_net_arch is not None or self.critic_torso:
            unused["net_arch"] = f"{self.title} has one network, which is the critic"
        if self.critic_learning_rate:
            unused["learning_rate"] = "critic_learning_rate is set, and there is no actor"
        return unused


class QRDQNConfig(DQNConfig):
    """Settings for QR-DQN (Dabney et al. 2018): DQN with quantiles."""

    n_quantiles: int = with_default(DQNConfig, "n_quantiles", 32)

    title: ClassVar[str] = "QR-DQN"
    probe_preset: ClassVar[Mapping[str, Any]] = {**DQNConfig.probe_preset, "n_quantiles": 4}

    def sb3_preset(self) -> dict[str, Any]:
        return super().sb3_preset() | {
            "learning_rate": 5e-5,
            "n_quantiles": 200,
            "max_grad_norm": None,
            "exploration_fraction": 0.005,
            "exploration_final_eps": 0.01,
        }

"""The settings and presets of DQN and QR-DQN."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.settings import MAX_STEPS, Widths, setting, with_default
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


class DQNConfig(OffPolicyConfig):
    """Settings for DQN (Mnih et al. 2015), under Stable-Baselines3's names."""

    net_arch: Widths = with_default(OffPolicyConfig, "net_arch", (128, 128))
    learning_rate: float = with_default(OffPolicyConfig, "learning_rate", 5e-4)
    batch_size: int = with_default(OffPolicyConfig, "batch_size", 128)
    n_steps: int = with_default(OffPolicyConfig, "n_steps", 3)
    train_freq: int = with_default(OffPolicyConfig, "train_freq", 4)
    gradient_steps: int = with_default(OffPolicyConfig, "gradient_steps", 2)
    max_grad_norm: float | None = with_default(OffPolicyConfig, "max_grad_norm", 10.0)
    output_init: float | None = with_default(OffPolicyConfig, "output_init", None)
    tau: float = with_default(OffPolicyConfig, "tau", 1.0)
    target_update_interval: int = setting(
        250, "Environment steps between two moves of the target network.", ge=1, le=MAX_STEPS
    )
    exploration_initial_eps: float = setting(
        1.0, "The chance of a random action at the start.", ge=0, le=1
    )
    exploration_final_eps: float = setting(
        0.05, "The chance of a random action once it has fallen.", ge=0, le=1
    )
    exploration_fraction: float = setting(
        0.1, "The share of the run's steps over which that chance falls.", ge=0
    )
    exploration_steps: int | None = setting(
        None,
        "The number of steps over which it falls, in place of exploration_fraction.",
        ge=0,
        le=MAX_STEPS,
    )
    double_q: bool = setting(
        True, "The trained network picks the next action, and the target network values it."
    )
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
    action_spaces: ClassVar[tuple[str, ...] | None] = ("Discrete",)
    search_space: ClassVar[Mapping[str, Any]] = {
        **{name: x for name, x in OffPolicyConfig.search_space.items() if name != "tau"},
        "target_update_interval": {"low": 10, "high": 10_000, "log": True},
        "exploration_final_eps": {"low": 0.0, "high": 0.2},
    }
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
    probe_preset: ClassVar[Mapping[str, Any]] = {
        **OffPolicyConfig.probe_preset,
        "gradient_steps": -1,
        "tau": 1.0,
        "target_update_interval": 10,
        "exploration_steps": 200,
        "exploration_final_eps": 0.3,
    }

    @property
    def steps_of_exploration(self) -> float:
        """The steps over which epsilon falls."""
        given = self.exploration_steps
        return self.exploration_fraction * self.last_step if given is None else given

    def without_an_end(self, steps: int) -> dict[str, Any]:
        given = self.exploration_steps
        usual = min(round(self.exploration_fraction * steps), MAX_STEPS)
        return {"exploration_steps": usual if given is None else given}

    def cannot_change(self, name: str) -> bool:
        replaced = name == "exploration_fraction" and self.exploration_steps is not None
        return replaced or super().cannot_change(name)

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
        if self.exploration_steps is not None and self.steps:
            unused["exploration_fraction"] = "exploration_steps is set"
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

"""The settings of DQN and QR-DQN."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.q_learning import QLearningConfig
from tfddpg.core.settings import Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_size
from tfddpg.presets import with_presets


@with_presets("dqn")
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
    lacks: ClassVar[Mapping[str, str]] = {"{title} has one network": "share_encoder"}
    only_with: ClassVar[Mapping[str, str]] = {
        "critic_net_arch=null": "net_arch",
        "critic_learning_rate=null": "learning_rate",
    }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        self.check_replay(Preprocessor.of(spec.solo, self), action_size(spec.solo.action))


@with_presets("qrdqn")
class QRDQNConfig(DQNConfig):
    """Settings for QR-DQN (Dabney et al. 2018): DQN with quantiles."""

    n_quantiles: int = with_default(DQNConfig, "n_quantiles", 32)

    title: ClassVar[str] = "QR-DQN"

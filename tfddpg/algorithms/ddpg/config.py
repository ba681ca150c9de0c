"""DDPG's settings."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from tfddpg.agents.settings.continuous import ContinuousControlConfig
from tfddpg.agents.settings.memory import MemoryConfig
from tfddpg.agents.settings.noise import NoiseSettings
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.settings import setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import BoxActions, require_bounded
from tfddpg.presets import with_presets


@with_presets("ddpg")
class DDPGConfig(NoiseSettings, ContinuousControlConfig, MemoryConfig):
    """Settings for DDPG (Lillicrap et al. 2016)."""

    layer_norm: bool = with_default(OffPolicyConfig, "layer_norm", True)
    n_steps: int = with_default(OffPolicyConfig, "n_steps", 3)
    noise: Literal["gaussian", "ou"] = setting(
        "gaussian",
        "Exploration noise: independent at each step, or Ornstein-Uhlenbeck, which drifts.",
        fixed=True,
    )
    noise_theta: float = setting(
        0.15, "Share of Ornstein-Uhlenbeck noise that decays at each step.", ge=0, le=1
    )
    saturation_penalty: float = setting(
        0.1,
        "Weight of a loss on the actor's output beyond 2.5 before tanh. Without it an actor can "
        "stick at an action bound, where it gets no gradient.",
        ge=0,
    )

    action_penalty: float = setting(
        0.0,
        "Weight of a loss on the actor's squared action, measured from the task's 0 as a share of "
        "the largest action. It changes no reward. The actor steers and accelerates more gently.",
        ge=0,
    )

    title: ClassVar[str] = "DDPG"
    default_env: ClassVar[str] = "Pendulum-v1"
    only_with: ClassVar[Mapping[str, str]] = {"noise=ou": "noise_theta"}

    def check(self, spec: EnvSpec, env_name: str) -> None:
        require_bounded(spec.solo.action, self.title, env_name)
        actions = BoxActions(spec.solo.action).size
        self.check_noise(actions, env_name)
        self.check_replay(Preprocessor(spec.solo.observation, self), actions)
        super().check(spec, env_name)

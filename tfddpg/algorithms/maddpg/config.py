"""MADDPG's settings."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.agents.settings.continuous import TwinSettings
from tfddpg.agents.settings.noise import NoiseSettings
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.team import TeamConfig
from tfddpg.core.masks import option_counts
from tfddpg.core.settings import Widths, setting, with_default
from tfddpg.core.spaces import Space
from tfddpg.core.spec import EnvSpec
from tfddpg.ops.actions import BoxActions, require_bounded
from tfddpg.presets import with_presets


@with_presets("maddpg")
class MADDPGConfig(NoiseSettings, TwinSettings, TeamConfig, OffPolicyConfig):
    """Settings for MADDPG (Lowe et al. 2017), and for MATD3 (Ackermann et al. 2019)."""

    net_arch: Widths = with_default(OffPolicyConfig, "net_arch", (64, 64))
    gamma: float = with_default(OffPolicyConfig, "gamma", 0.95)
    tau: float = with_default(OffPolicyConfig, "tau", 0.01)
    train_freq: int = with_default(OffPolicyConfig, "train_freq", 4)
    buffer_size: int = with_default(OffPolicyConfig, "buffer_size", 200_000)
    max_grad_norm: float | None = with_default(OffPolicyConfig, "max_grad_norm", 0.5)
    share_encoder: bool = with_default(OffPolicyConfig, "share_encoder", False)

    saturation_penalty: float = setting(
        0.1, "Weight of a loss on an actor's output beyond 2.5 before tanh.", ge=0
    )
    gumbel_temperature: float = setting(
        1.0,
        "The temperature of the Gumbel-softmax through which discrete actions get their gradient.",
        gt=0,
    )
    logit_penalty: float = setting(
        1e-3, "Weight of a loss on the mean square of logits, which keeps choices exploring.", ge=0
    )
    huber_delta: float | None = setting(
        None,
        "Give the critics a Huber loss, which is linear beyond this error. By default the loss "
        "is the squared error.",
        gt=0,
    )
    n_critics: int = with_default(TwinSettings, "n_critics", 1)
    policy_delay: int = with_default(TwinSettings, "policy_delay", 1)
    target_policy_noise: float = with_default(TwinSettings, "target_policy_noise", 0.0)

    title: ClassVar[str] = "MADDPG"
    solo_algorithms: ClassVar[str] = "ddpg, td3 or sac"
    lacks: ClassVar[Mapping[str, str]] = {
        "a team's actors and critics always have encoders of their own": "share_encoder"
    }
    only_with: ClassVar[Mapping[str, str]] = {
        "continuous": "noise_sigma noise_schedule saturation_penalty target_policy_noise",
        "choices": "gumbel_temperature logit_penalty",
    }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        size = len(spec.players)  # of a step's rewards and actions
        for group in spec.groups:
            boxes = {n: leaf for n, leaf in group.action.leaves.items() if leaf.kind == "Box"}
            require_bounded(
                boxes.get("") or Space("Dict", parts=dict(boxes.items())), self.title, env_name
            )
            if own := BoxActions(group.action).size:
                self.check_noise(own, f"{group.players[0]} in {env_name}")
            own += sum(option_counts(group.action))
            size += len(group.players) * own
        self.check_replay(self.preprocessor(spec), size - 1)

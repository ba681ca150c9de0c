"""The settings of behaviour cloning."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.agents.settings.on_policy import require_float_boxes
from tfddpg.core.settings import with_default
from tfddpg.core.spec import EnvSpec

_OF_A_CRITIC = (
    "gamma tau n_steps normalize_rewards share_encoder critic_net_arch critic_learning_rate "
    "critic_weight_decay"
)


class BCConfig(OfflineConfig):
    """Settings for behaviour cloning."""

    steps: int | None = with_default(OfflineConfig, "steps", 20_000)

    title: ClassVar[str] = "BC"
    default_env: ClassVar[str] = "Pendulum-v1"
    needs_rewards: ClassVar[bool] = False
    search_space: ClassVar[Mapping[str, Any]] = {
        "learning_rate": OfflineConfig.search_space["learning_rate"],
        "batch_size": [64, 128, 256],
    }
    probe_preset: ClassVar[Mapping[str, Any]] = {
        name: x for name, x in OfflineConfig.probe_preset.items() if name != "tau"
    }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        require_float_boxes(spec.solo.action, self.title, env_name)
        super().check(spec, env_name)

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        return unused | dict.fromkeys(_OF_A_CRITIC.split(), "behaviour cloning has no critic")

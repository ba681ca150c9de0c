"""What DDPG, TD3, SAC and TQC share."""

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.presets import with_presets


@with_presets("continuous")
class ContinuousControlConfig(OffPolicyConfig):
    """An actor and its critics for one agent. It adds only presets."""

"""The settings of VDN and QMIX."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from tfddpg.agents.settings.memory import MemoryConfig
from tfddpg.agents.settings.q_learning import QLearningConfig
from tfddpg.agents.settings.team import TeamConfig
from tfddpg.core.errors import InputError
from tfddpg.core.records import Requirements
from tfddpg.core.settings import Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.ops.actions import action_size
from tfddpg.presets import with_presets


@with_presets("qmix")
class VDNConfig(TeamConfig, QLearningConfig):
    """Settings for VDN (Sunehag et al. 2018), whose team value is the sum of the agents'."""

    steps: int | None = with_default(QLearningConfig, "steps", 500_000)
    exploration_steps: int | None = with_default(QLearningConfig, "exploration_steps", 50_000)
    net_arch: Widths = with_default(QLearningConfig, "net_arch", (64, 64))
    learning_rate: float = with_default(QLearningConfig, "learning_rate", 5e-4)
    buffer_size: int = with_default(QLearningConfig, "buffer_size", 250_000)
    train_freq: int = with_default(QLearningConfig, "train_freq", 16)
    gradient_steps: int = with_default(QLearningConfig, "gradient_steps", 1)
    target_update_interval: int = with_default(QLearningConfig, "target_update_interval", 2_000)
    team_reward: Literal["own", "sum", "shared"] = with_default(TeamConfig, "team_reward", "shared")
    recurrent: bool = setting(False, "Give each agent a memory: GRUs after net_arch.", fixed=True)
    gru_layers: int = setting(1, "GRUs on top of each other.", ge=1, le=16, fixed=True)
    sequence_length: int = with_default(MemoryConfig, "sequence_length", 8)

    title: ClassVar[str] = "VDN"
    solo_algorithms: ClassVar[str] = "sac"
    #: Whether a network mixes the agents' values.
    mixes: ClassVar[bool] = False
    #: How `TeamNetworks` starts the layers.
    ortho_init: ClassVar[bool] = False
    actor_gain: ClassVar[float] = 1.0
    lacks: ClassVar[Mapping[str, str]] = {
        "an agent's one network counts as its actor, and starts as any layer does": "share_encoder "
        "critic_encoder critic_torso critic_head critic_net_arch output_init critic_learning_rate"
    }
    only_with: ClassVar[Mapping[str, str]] = {
        "recurrent=true": "gru_layers",
    }

    def needs(self, spec: EnvSpec) -> Requirements:
        needs = super().needs(spec)
        return needs._replace(state=needs.state and self.mixes)

    def check_players(self, spec: EnvSpec, env_name: str) -> None:
        super().check_players(spec, env_name)
        for group in spec.groups:
            if group.action.kind != "Discrete":
                raise InputError(
                    f"{self.title} compares the values of all of an agent's actions, so it needs "
                    f"Discrete ones, but {group.players[0]} in {env_name} has {group.action}. Use "
                    "mappo or maddpg."
                )

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        each = 1 + 2 * self.recurrent * self.gru_layers * self.gru_size
        size = sum(len(g.players) * (each + action_size(g.action)) for g in spec.groups)
        self.check_replay(self.preprocessor(spec), size - 1)


class QMIXConfig(VDNConfig):
    """Settings for QMIX (Rashid et al. 2018), whose team value rises with each agent's."""

    central_critic: bool = setting(
        True, "The mixer sees the whole team. If false, its weights are constants.", fixed=True
    )
    mixing_dim: int = setting(32, "Width of the mixer's hidden layer.", ge=1, le=2**12, fixed=True)
    hypernet_dim: int = setting(
        64, "Width of the networks that give the mixer its weights.", ge=1, le=2**14, fixed=True
    )

    title: ClassVar[str] = "QMIX"
    mixes: ClassVar[bool] = True

"""The settings and checks that the algorithms which learn from rollouts share."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.agents.settings.actor_critic import ActorCriticConfig
from tfddpg.agents.settings.rewards import RewardSettings
from tfddpg.agents.settings.room import require_pass_fits, require_steps_fit
from tfddpg.agents.settings.safety import SafetyConfig
from tfddpg.core.config import Activation, AlgorithmConfig
from tfddpg.core.settings import Schedule, Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.presets import with_presets


@with_presets("on_policy")
class OnPolicyConfig(RewardSettings, SafetyConfig, ActorCriticConfig):
    """An algorithm that learns from each rollout for a few epochs, and then drops it."""

    net_arch: Widths = with_default(AlgorithmConfig, "net_arch", (64, 64))
    eval_min_interval: int = with_default(AlgorithmConfig, "eval_min_interval", 25_000)
    learning_rate: float = setting(3e-4, "The learning rate of Adam.", gt=0)
    lr_schedule: Schedule = setting(
        "constant",
        "A factor on the learning rate: constant, linear (from 1 to 0 over the run), or [step, "
        "factor] points joined by straight lines.",
    )
    n_steps: int = setting(
        2048, "Steps of each environment in a rollout.", ge=1, le=2**20, fixed=True
    )
    n_epochs: int = setting(10, "Passes over each rollout.", ge=1, le=10_000)
    gamma: float = setting(0.99, "The discount factor.", ge=0, le=1)
    batch_size: int = setting(64, "Steps per update. A rollout's last may be fewer.", ge=1)

    @property
    def rollout_size(self) -> int:
        """Steps in a rollout, over all environments."""
        return self.n_steps * self.num_envs

    @property
    def steps_per_sequence(self) -> int:
        """Consecutive steps that a minibatch keeps together."""
        return 1

    @property
    def sequences(self) -> int:
        """Sequences in a rollout. An environment's last one may be shorter than the rest."""
        return -(-self.n_steps // self.steps_per_sequence) * self.num_envs

    @property
    def steps_per_update(self) -> int:
        return min(max(self.batch_size, self.steps_per_sequence), self.rollout_size)

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        require_steps_fit(self, spec)
        require_pass_fits(self, spec, self.rollout_size)


@with_presets("policy_gradient")
class PolicyGradientConfig(OnPolicyConfig):
    """What PPO and MAPPO have alike."""

    activation: Activation = with_default(AlgorithmConfig, "activation", "tanh")
    gae_lambda: float = setting(
        0.95,
        "The lambda of generalised advantage estimation. 0 uses one-step TD errors, and 1 whole "
        "returns.",
        ge=0,
        le=1,
    )
    clip_range: float = setting(
        0.2,
        "The clipping parameter: the ratio of new to old action probabilities is clipped to 1 "
        "plus or minus this.",
        gt=0,
    )
    ent_coef: float = setting(0.0, "Weight of entropy in the loss.", ge=0)
    ent_schedule: Schedule = setting(
        "constant", "A schedule that multiplies ent_coef, in the form of lr_schedule."
    )
    scale_actions: bool = setting(
        True,
        "Map the policy's -1 and 1 to the finite bounds of a Box. If false, the policy acts in "
        "the Box's own units.",
        fixed=True,
    )
    ortho_init: bool = setting(True, "Dense layers start orthogonal, not uniform.", fixed=True)
    gru_size: int = setting(64, "Width of the GRUs, if recurrent.", ge=1, le=2**16, fixed=True)

    league_play: ClassVar[bool] = True
    only_with: ClassVar[Mapping[str, str]] = {
        "ent_coef!=0.0": "ent_schedule",
        "continuous": "log_std_init scale_actions",
        "recurrent=true": "gru_size gru_layers sequence_length",
        "init_from=null": "log_std_init ortho_init actor_gain critic_gain",
    }

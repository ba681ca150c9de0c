"""MAPPO's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from tfddpg.agents.settings.on_policy import (
    PolicyGradientConfig,
)
from tfddpg.agents.settings.team import TeamConfig
from tfddpg.core.errors import InputError
from tfddpg.core.settings import setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.presets import with_presets


@with_presets("mappo")
class MAPPOConfig(PolicyGradientConfig, TeamConfig):
    """Settings for MAPPO and IPPO (Yu et al. 2022)."""

    steps: int | None = with_default(TeamConfig, "steps", 200_000)
    tuple_agents: bool = with_default(TeamConfig, "tuple_agents", True)
    learning_rate: float = with_default(PolicyGradientConfig, "learning_rate", 7e-4)
    n_steps: int = with_default(PolicyGradientConfig, "n_steps", 1024)
    ent_coef: float = with_default(PolicyGradientConfig, "ent_coef", 0.01)

    critic_learning_rate: float | None = setting(
        None, "Adam's step size for the critics, if it differs from learning_rate.", gt=0
    )
    adam_epsilon: float = setting(1e-5, "Added to the root of Adam's second moment.", gt=0)
    weight_decay: float = setting(0.0, "Adds this times each weight to its gradient.", ge=0)
    max_grad_norm: float | None = setting(
        10.0, "Clip the gradient of each actor and each critic to this norm.", gt=0
    )
    batch_size: int = setting(256, "Environment steps per update, each with all its agents.", ge=1)
    bootstrap_time_limits: bool = setting(
        True,
        "Bootstrap from the value of the last observation when time runs out. If false, a time "
        "limit counts as a true end.",
    )
    clip_range_vf: float | None = setting(
        None,
        "Clip each normalised value to within this of the value that it had in the rollout.",
        gt=0,
    )
    vf_coef: float = setting(1.0, "A factor on a critic's loss.", ge=0)
    huber_delta: float | None = setting(
        10.0,
        "The critics' Huber loss is linear beyond this error. With null it is half the squared "
        "error.",
        gt=0,
    )
    value_norm: Literal["running", "popart", "none"] = setting(
        "running",
        "How the critics' targets are normalised. running standardises them by running "
        "statistics, popart also rescales the output layer so that values are preserved, and "
        "none leaves them.",
        fixed=True,
    )
    policy_active_masks: bool = setting(True, "Leave absent agents out of the actors' loss.")
    value_active_masks: bool = setting(True, "Leave absent agents out of the critics' loss.")
    eval_deterministic: bool = setting(
        True,
        "Evaluations, predict and exports take each agent's likeliest action. If false, they draw "
        "it as training does.",
    )
    log_std_init: float = setting(
        0.0, "The first log standard deviation of the noise on actions.", ge=-20, le=20, fixed=True
    )
    actor_gain: float = setting(
        0.01, "The gain with which an actor's output layer is initialised.", gt=0, fixed=True
    )
    critic_gain: float = setting(
        1.0,
        "The same for a critic. With sparse rewards, a small one keeps its first guesses from "
        "drowning them.",
        gt=0,
        fixed=True,
    )
    recurrent: bool = setting(
        False, "Give actors and critics a memory: GRUs after net_arch.", fixed=True
    )
    gru_layers: int = setting(1, "GRUs on top of each other.", ge=1, le=16, fixed=True)
    sequence_length: int = setting(
        10, "Consecutive steps that a GRU's gradient runs through, up to n_steps.", ge=1
    )

    title: ClassVar[str] = "MAPPO"
    solo_algorithms: ClassVar[str] = "ppo"
    takes_turns: ClassVar[bool] = True
    only_with: ClassVar[Mapping[str, str]] = {
        "simultaneous": "policy_active_masks value_active_masks"
    }

    @property
    def steps_per_sequence(self) -> int:
        """`sequence_length` as it applies. It is 1 without a GRU."""
        return min(self.sequence_length, self.n_steps) if self.recurrent else 1

    @property
    def eval_mode(self) -> str:
        return "greedy" if self.eval_deterministic else "sample"

    def for_task(self, env: Any) -> dict[str, Any]:
        from tfddpg.envs.adapters.instance import name_of, spec_of
        from tfddpg.envs.games.survey import pays_alike

        self.check_players(spec := spec_of(env), name := name_of(env))
        if spec.turns and not pays_alike(env):
            raise InputError(
                f"{name} is turn-based, and MAPPO takes such a game only if its players are all "
                "paid alike. Use its parallel_env if it has one, or else muzero or selfplay."
            )
        return {}

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        if spec.turns and (self.recurrent or self.frame_stack > 1 or self.penalty_factor):
            raise InputError(
                f"{env_name} is turn-based, and recurrent, frame_stack and penalty_factor each "
                "need every agent to act at each step. Leave them out."
            )
        if self.critic_head and self.value_norm == "popart":
            raise InputError(
                "value_norm=popart rescales the critic's output layer, so it needs the built-in "
                "one, but critic_head is set. Use value_norm=running."
            )

"""The settings of every algorithm that learns Q functions from a replay."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from tfddpg.agents.settings.actor_critic import ActorCriticConfig
from tfddpg.agents.settings.replay import ReplayConfig
from tfddpg.agents.settings.rewards import RewardSettings
from tfddpg.agents.settings.room import require_steps_fit
from tfddpg.agents.settings.safety import SafetyConfig
from tfddpg.core.dataset import ColumnRole
from tfddpg.core.settings import MAX_STEPS, Names, Schedule, setting
from tfddpg.core.spec import EnvSpec
from tfddpg.presets import with_presets


@with_presets("off_policy")
class OffPolicyConfig(RewardSettings, SafetyConfig, ReplayConfig, ActorCriticConfig):
    """The critics, and what they are given."""

    critic_learning_rate: float | None = setting(
        None, "Adam's step size for the critic, if it differs from learning_rate.", gt=0
    )
    lr_schedule: Schedule = setting(
        "constant",
        "A factor on the learning rates: constant, linear (from 1 to 0 over the run), or [step, "
        "factor] points joined by straight lines.",
    )
    first_gamma: float | None = setting(
        None,
        "The discount of the first updates, if it is lower than gamma. The share of a batch's "
        "steps that end an episode is added to it.",
        ge=0,
        lt=1,
    )
    gamma_warmup: int = setting(
        50_000,
        "The steps from learning_starts over which the horizon, 1 / (1 - discount), then grows to "
        "gamma's.",
        ge=1,
        le=MAX_STEPS,
    )
    n_step_recency: float | None = setting(
        None,
        "Shorten the n-step returns of old transitions, which another policy collected. A return "
        "takes a k-th further step only if its transition is among the newest n_step_recency / k "
        "of the run's steps.",
        gt=0,
    )
    sample_recency: float = setting(
        1.0,
        "Sample newer transitions more often. A sample's age, as a share of the replay, is a "
        "uniform number to this power. At 2, half of each batch comes from the newest quarter.",
        ge=1,
        le=100,
    )
    recency_after: int = setting(
        0, "The steps before which sample_recency is not yet applied.", ge=0, le=MAX_STEPS
    )
    skips_padding: ClassVar[bool] = True

    random_shift: int = setting(
        0, "Shift each sampled image by up to this many pixels, as augmentation.", ge=0, le=1024
    )
    share_encoder: bool = setting(
        True, "One encoder, trained by the critic, serves the actor too.", fixed=True
    )
    critic_weight_decay: float = setting(
        0.0, "Adds this times half the sum of squared parameters to the critic's loss.", ge=0
    )

    output_init: float | None = setting(
        3e-3,
        "The output layers of critics and of deterministic actors start within plus or minus this, "
        "so that first values are near 0. With null they start as other layers do.",
        gt=0,
        fixed=True,
    )
    her: bool = setting(
        False,
        "Hindsight experience replay: relabel sampled steps with goals that were achieved. A new "
        "run turns it on if the task has achieved_goal, desired_goal and compute_reward.",
        fixed=True,
    )
    goal_selection_strategy: Literal["future", "final", "episode"] = setting(
        "future",
        "Whose outcome becomes a step's goal: that of any step from it onwards, of its episode's "
        "last, or of any in its episode.",
    )
    n_sampled_goal: int = setting(4, "Relabelled steps in a batch for each real one.", ge=0)
    her_extra_reward: bool = setting(
        True,
        "A relabelled step keeps what the task paid beyond compute_reward, such as the cost of a "
        "crash.",
    )
    her_terminated: bool = setting(
        True,
        "A relabelled step ends where the task's compute_terminated says so, if it has that "
        "method. Otherwise it ends if the real step did.",
    )
    dataset: str | None = setting(
        None,
        "A log to learn from: a CSV file, or the folder or id of a Minari dataset.",
        fixed=True,
    )
    dataset_columns: dict[ColumnRole, Names | dict[str, Names]] = setting(
        {},
        "Which columns of a CSV log are what, as in dataset_columns.action=Valve. A part of a Dict "
        "is named as dataset_columns.observation.KEY.",
        fixed=True,
    )
    dataset_share: float = setting(
        0.5, "The share of each batch that is drawn from the log.", ge=0, le=1
    )

    only_with: ClassVar[Mapping[str, str]] = {
        "first_gamma!=null": "gamma_warmup",
        "n_steps!=1": "n_step_recency",
        "her=true": "goal_selection_strategy n_sampled_goal her_extra_reward her_terminated",
        "dataset!=null": "dataset_share dataset_columns",
        "prioritized_replay=false": "sample_recency",
        "sample_recency!=1.0": "recency_after",
        "init_from=null": "output_init",
    }

    @property
    def logged_per_batch(self) -> int:
        """The rows of each batch that come from the log."""
        return round(self.dataset_share * self.batch_size) if self.dataset else 0

    @model_validator(mode="after")
    def _a_log_has_no_priorities(self) -> Self:
        if self.dataset and self.prioritized_replay:
            raise ValueError("prioritized_replay cannot be combined with a dataset. Leave it off.")
        return self

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        require_steps_fit(self, spec)

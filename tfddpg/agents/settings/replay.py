"""The settings of every algorithm that learns from a replay."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, notice
from tfddpg.core.machine import device_budget, gigabytes, memory_budget
from tfddpg.core.settings import MAX_STEPS, setting
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.team_inputs import TeamPreprocessor
from tfddpg.presets import with_presets


@with_presets("replay")
class ReplayConfig(AlgorithmConfig):
    """Replay, targets and the rhythm of updates."""

    learning_rate: float = setting(1e-3, "The learning rate of Adam.", gt=0)
    gamma: float = setting(0.99, "The discount factor.", ge=0, le=1)
    tau: float = setting(
        0.005,
        "The soft update coefficient: the share of the gap to the trained network that a target "
        "network closes at each update.",
        gt=0,
        le=1,
    )
    n_steps: int = setting(
        1,
        "The n of n-step returns: how many rewards a target sums before it bootstraps.",
        ge=1,
        le=100,
    )
    batch_size: int = setting(256, "Transitions per update.", ge=1, le=2**20)
    buffer_size: int = setting(
        1_000_000, "The size of the replay buffer, in transitions.", ge=1, le=MAX_STEPS, fixed=True
    )
    learning_starts: int = setting(
        1_000, "Environment steps that are collected before the first update.", ge=0, le=MAX_STEPS
    )
    train_freq: int = setting(
        1,
        "Steps that each environment takes between two rounds of updates.",
        ge=1,
        le=2**20,
        fixed=True,
    )
    gradient_steps: int = setting(
        -1,
        "Updates in each round. -1 makes one for each transition that was collected.",
        ge=-1,
        le=2**20,
    )
    max_grad_norm: float | None = setting(None, "Clip each network's gradient to this norm.", gt=0)
    prioritized_replay: bool = setting(
        False,
        "Sample transitions in proportion to their last TD error, and not uniformly.",
        fixed=True,
    )
    priority_alpha: float = setting(
        0.6,
        "A transition's priority is its TD error to this power. 0 samples uniformly.",
        ge=0,
        le=1,
        fixed=True,
    )
    priority_beta: float = setting(
        0.4,
        "The first exponent of the importance weights, which correct the bias of prioritised "
        "replay. It rises to 1 over the run, or over buffer_size steps if there is no step "
        "limit.",
        ge=0,
        le=1,
    )
    warmup: Literal["uniform", "policy"] = setting(
        "uniform",
        "How actions are chosen before learning_starts: uniformly at random, or by the policy "
        "with its exploration noise.",
    )

    rollout_setting: ClassVar[str] = "train_freq"
    only_with: ClassVar[Mapping[str, str]] = {
        "prioritized_replay=true": "priority_alpha priority_beta",
        "init_from=null": "warmup",
    }

    @property
    def round_size(self) -> int:
        """Transitions collected between rounds of updates."""
        return self.train_freq * self.num_envs

    @property
    def updates_per_round(self) -> int:
        """`gradient_steps`, with -1 worked out."""
        return self.round_size if self.gradient_steps == -1 else self.gradient_steps

    @property
    def warms_up_at_random(self) -> bool:
        """Whether the first `learning_starts` actions are random."""
        return self.warmup != "policy" and not self.init_from

    @property
    def rows_needed(self) -> int:
        """The most transitions that this run's replay will hold."""
        return min(self.buffer_size, -(-self.last_step // self.round_size) * self.round_size)

    @model_validator(mode="after")
    def _a_round_fits_in_the_replay(self) -> Self:
        if self.buffer_size < self.round_size:
            raise ValueError(
                f"buffer_size must hold one round of train_freq x num_envs = {self.round_size} "
                f"transitions, but is {self.buffer_size}. Raise it, or lower those."
            )
        return self

    def check_replay(self, preprocessor: Preprocessor | TeamPreprocessor, action_size: int) -> None:
        """Refuse a replay that this run would fill beyond memory, and mention one never used."""
        per_row = least_bytes_per_step(preprocessor, action_size + 2 * self.encoder_memory)
        needed = per_row * self.rows_needed
        budget = memory_budget() if preprocessor.images else device_budget()
        if needed > budget:
            shrink = (
                ", or shrink the images with resize or greyscale" if preprocessor.images else ""
            )
            raise InputError(
                f"This run would fill its replay with {self.rows_needed:,} steps, at least "
                f"{gigabytes(needed)}, but there is memory for {gigabytes(budget)}. Lower --steps, "
                f"or in a new run set buffer_size below {int(budget) // per_row:,}{shrink}."
            )
        if self.last_step < self.learning_starts or not self.gradient_steps:
            notice(
                f"this run will make no update: steps={self.steps}, "
                f"learning_starts={self.learning_starts}, gradient_steps={self.gradient_steps}."
            )


def least_bytes_per_step(preprocessor: Preprocessor | TeamPreprocessor, action_size: int) -> int:
    """What a step adds to the replay."""
    return preprocessor.least_bytes + 4 * (action_size + 4)

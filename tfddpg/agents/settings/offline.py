"""The settings of algorithms that learn from a log alone."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.errors import InputError
from tfddpg.core.settings import MAX_STEPS, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.presets import with_presets


@with_presets("offline")
class OfflineConfig(OffPolicyConfig):
    """A step of the run is one update. An environment, if there is one, only evaluates."""

    steps: int | None = setting(
        100_000,
        "Total updates of the run, including those from before it was resumed.",
        ge=1,
        le=MAX_STEPS,
    )
    train_freq: int = setting(100, "Updates in each iteration.", ge=1, le=2**20, fixed=True)
    eval_every: int | None = with_default(OffPolicyConfig, "eval_every", 5_000)
    normalize_observations: bool = with_default(OffPolicyConfig, "normalize_observations", True)

    offline: ClassVar[bool] = True
    lacks: ClassVar[Mapping[str, str]] = {
        "{title} learns from a log": "num_envs subprocesses step_in_main workers buffer_size "
        "learning_starts gradient_steps warmup dataset_share sample_recency n_step_recency "
        "restore_env eval_in_place log_info end_by_clock noise_hold cost_limit penalty_factor "
        "recency_after recurrent gru_size sequence_length"
    }

    @property
    def round_size(self) -> int:
        return self.train_freq

    @property
    def updates_per_round(self) -> int:
        return self.train_freq

    @property
    def logged_per_batch(self) -> int:
        return self.batch_size

    @property
    def rows_needed(self) -> int:
        return 1

    def check_replay(self, *_: Any) -> None:
        """There is none. The log is measured as it is read."""

    def check(self, spec: EnvSpec, env_name: str) -> None:
        if self.workers:
            raise InputError(f"{self.title} collects nothing, so it has no use for workers.")
        super().check(spec, env_name)

"""The settings of every algorithm that acts epsilon-greedily on a learnt Q function."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.memory import MemoryConfig
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.settings import MAX_STEPS, setting, with_default
from tfddpg.presets import with_presets


@with_presets("q_learning")
class QLearningConfig(MemoryConfig):
    """The target network and exploration, under Stable-Baselines3's names."""

    max_grad_norm: float | None = with_default(OffPolicyConfig, "max_grad_norm", 10.0)
    output_init: float | None = with_default(OffPolicyConfig, "output_init", None)
    tau: float = with_default(OffPolicyConfig, "tau", 1.0)
    target_update_interval: int = setting(
        250, "Environment steps between two moves of the target network.", ge=1, le=MAX_STEPS
    )
    exploration_initial_eps: float = setting(
        1.0, "The chance of a random action at the start.", ge=0, le=1
    )
    exploration_final_eps: float = setting(
        0.05, "The chance of a random action once it has fallen.", ge=0, le=1
    )
    exploration_steps: int | None = setting(
        10_000, "The number of steps over which that chance falls.", ge=0, le=MAX_STEPS
    )
    exploration_fraction: float | None = setting(
        None,
        "The same as a share of the run's steps, as Stable-Baselines3 has it. The run then depends "
        "on its total, so raising that later is not exact.",
        ge=0,
    )
    double_q: bool = setting(
        True, "The trained network picks the next action, and the target network values it."
    )

    action_spaces: ClassVar[tuple[str, ...] | None] = ("Discrete",)
    only_with: ClassVar[Mapping[str, str]] = {"exploration_steps=null": "exploration_fraction"}

    @classmethod
    def respelt(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """A fraction takes the place of any number of steps that a preset has."""
        has_fraction = values.get("exploration_fraction") is not None
        return ({"exploration_steps": None} if has_fraction else {}) | super().respelt(values)

    def _exploring(self, steps: int) -> int:
        given = self.exploration_steps
        return (
            min(round((self.exploration_fraction or 0) * steps), MAX_STEPS)
            if given is None
            else given
        )

    @property
    def epsilon_schedule(self) -> tuple[tuple[int, float], ...]:
        """The chance of a random action, as [step, chance] points."""
        end = self._exploring(self.last_step)
        first, final = (0, self.exploration_initial_eps), (end, self.exploration_final_eps)
        return (first, final) if end else (final,)

    def without_an_end(self, steps: int) -> dict[str, Any]:
        return {"exploration_steps": self._exploring(steps)}

    def cannot_change(self, name: str) -> bool:
        replaced = name == "exploration_fraction" and self.steps is None
        return replaced or super().cannot_change(name)

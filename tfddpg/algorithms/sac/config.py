"""SAC's settings."""

import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.continuous import ContinuousControlConfig
from tfddpg.agents.settings.memory import MemoryConfig
from tfddpg.agents.settings.noise import SDESettings
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.errors import InputError
from tfddpg.core.masks import option_counts
from tfddpg.core.settings import MAX_STEPS, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_size, require_boxes_bounded
from tfddpg.presets import with_presets

MOST_COMBINATIONS = 256


@with_presets("sac")
class SACConfig(SDESettings, ContinuousControlConfig, MemoryConfig):
    """Settings for SAC (Haarnoja et al. 2018)."""

    learning_rate: float = with_default(OffPolicyConfig, "learning_rate", 3e-4)
    n_critics: int = setting(2, "Q functions, of which the lowest counts.", ge=1, le=64, fixed=True)
    ent_coef: float = setting(
        1.0,
        "The temperature: the weight of entropy. If it is learnt, its start. auto and auto_0.1 "
        "learn it from 1 and from 0.1.",
        gt=0,
        fixed=True,
    )
    learn_ent_coef: bool = setting(
        True, "Learn the temperature, so that entropy approaches target_entropy.", fixed=True
    )
    target_entropy: float | None = setting(
        None,
        "By default minus the number of continuous actions, plus half the entropy of uniform "
        "legal discrete ones.",
    )
    policy_delay: int = setting(
        1, "Critic updates for each update of the actor and the temperature.", ge=1
    )
    target_update_interval: int = setting(1, "Updates for each move of the targets.", ge=1)
    log_std_init: float = with_default(SDESettings, "log_std_init", -3.0)
    use_sde_at_warmup: bool = setting(False, "With use_sde, warm up by gSDE and not at random.")
    imitation: float = setting(
        0.0, "How firmly continuous actions are at first held near those of a dataset.", ge=0
    )
    imitation_updates: int = setting(
        60_000, "The updates over which that hold fades to nothing.", ge=1, le=MAX_STEPS
    )

    title: ClassVar[str] = "SAC"
    takes_critics: ClassVar[bool] = False  # its values hold entropy too
    default_env: ClassVar[str] = "Pendulum-v1"
    league_play: ClassVar[bool] = True
    only_with: ClassVar[Mapping[str, str]] = {
        "use_sde=true": "log_std_init use_sde_at_warmup",
        "dataset!=null continuous": "imitation imitation_updates",
        "learn_ent_coef=true": "target_entropy",
    }

    @property
    def warms_up_at_random(self) -> bool:
        return super().warms_up_at_random and not (self.use_sde and self.use_sde_at_warmup)

    @classmethod
    def respelt(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Stable-Baselines3's `auto` and `auto_0.1`. There, a plain number is not learnt."""
        values, given = super().respelt(values), values.get("ent_coef")
        if isinstance(given, str) and (found := re.fullmatch(r"auto(?:_(.+))?", given)):
            if values.setdefault("learn_ent_coef", True) is False:
                raise InputError(f"ent_coef={given} contradicts learn_ent_coef=false. Give one.")
            values["ent_coef"] = found[1] or 1.0
        elif given is not None and values.get("preset") == "sb3":
            values.setdefault("learn_ent_coef", False)
        if isinstance(entropy := values.get("target_entropy"), str) and entropy == "auto":
            values["target_entropy"] = None
        return values

    def check(self, spec: EnvSpec, env_name: str) -> None:
        space = spec.solo.action
        require_boxes_bounded(space, self.title, env_name)
        if len(counts := option_counts(space)) > 1 and math.prod(counts) > MOST_COMBINATIONS:
            raise InputError(
                f"SAC values each combination of an action's choices, up to {MOST_COMBINATIONS}, "
                f"but the {space} of {env_name} has {math.prod(counts):,}. Use PPO."
            )
        self.check_sde(space, env_name)
        self.check_replay(Preprocessor.of(spec.solo, self), action_size(space))
        super().check(spec, env_name)

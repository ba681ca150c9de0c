"""SAC's settings."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.continuous import ContinuousControlConfig
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.sde import SDESettings
from tfddpg.core.errors import InputError
from tfddpg.core.settings import MAX_STEPS, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_size, require_bounded
from tfddpg.presets import with_presets


@with_presets("sac")
class SACConfig(SDESettings, ContinuousControlConfig):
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
        "By default minus the number of continuous actions, or half the entropy of uniform "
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
    default_env: ClassVar[str] = "Pendulum-v1"
    league_play: ClassVar[bool] = True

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
        if space.kind != "Discrete":
            if any(leaf.kind != "Box" for leaf in space.leaves.values()):
                raise InputError(
                    f"SAC needs one Discrete action or continuous ones (Boxes), but {env_name} has "
                    f"{space}. Use PPO, which takes any mix."
                )
            require_bounded(space, self.title, env_name)
        self.check_sde(space, env_name)
        self.check_replay(Preprocessor.of(spec.solo, self), action_size(space))
        super().check(spec, env_name)

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"n_critics", "learn_ent_coef", "use_sde"}

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        unused |= self.unused_sde_settings("train_freq", self.train_freq)
        if not self.use_sde:
            unused |= dict.fromkeys(["log_std_init", "use_sde_at_warmup"], "use_sde is false")
        elif self.init_from:
            unused["log_std_init"] = "the weights come from init_from"
        if not self.learning_starts or not super().warms_up_at_random:
            unused["use_sde_at_warmup"] = "the run has no warm-up at random for it to replace"
        if not self.logged_per_batch or spec.groups[0].action.kind == "Discrete":
            why = "it needs continuous actions, and a dataset with a share of each batch"
            unused |= dict.fromkeys(["imitation", "imitation_updates"], why)
        elif not self.imitation:
            unused["imitation_updates"] = "imitation is 0"
        if not self.learn_ent_coef:
            unused["target_entropy"] = "learn_ent_coef is false"
        elif self.init_from:
            unused["ent_coef"] = "the learnt temperature comes with the weights"
        return unused

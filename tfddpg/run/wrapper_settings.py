"""What a run does about wrappers that learn statistics, and what it says of them."""

from typing import Any

from tfddpg.core.config import NORMALISERS, AlgorithmConfig
from tfddpg.core.errors import InputError, notice
from tfddpg.envs.adapters import normalising
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.nn.inputs import image_leaves

_CONSEQUENCES = {
    normalising.OBSERVATION: "predict and exports take observations that are not normalised, so in "
    "another environment, switch it off with agent.restore_wrappers(env).",
    normalising.REWARD: "It discounts by the run's gamma, and reported returns are the task's own.",
}


def absorbing_settings(env: EnvInstance, asked: AlgorithmConfig) -> dict[str, Any]:
    """The settings with which the agent takes over the work of Gymnasium's normalising wrappers."""
    wanted = NORMALISERS if asked.absorbed_wrappers is None else asked.absorbed_wrappers
    has_images = any(image_leaves(group.observation, asked) for group in spec_of(env).groups)
    settings: dict[str, Any] = {}
    absorbed = []
    for wrapper in wanted:
        setting = NORMALISERS[wrapper]
        is_refused = setting in asked.model_fields_set and not getattr(asked, setting)
        able = setting in type(asked).model_fields and not is_refused
        if has_images and wrapper == normalising.OBSERVATION:
            able = False
        if able and normalising.absorbable(env, wrapper):
            absorbed.append(wrapper)
            settings[setting] = True
            notice(
                f"{wrapper} is switched off, and {setting}=true does its work, so that its "
                f"statistics are saved with the policy. {_CONSEQUENCES[wrapper]}"
            )
        elif asked.absorbed_wrappers:
            raise InputError(
                f"absorbed_wrappers names {wrapper}, but there is none that {setting} can replace. "
                "Leave absorbed_wrappers out."
            )
    return settings | {"absorbed_wrappers": absorbed}


def require_reachable_statistics(env: EnvInstance) -> None:
    """Refuse a vector environment whose wrappers would learn what the run cannot keep."""
    if not isinstance(env, VectorView):
        return
    if lost := [*normalising.learning_wrappers(env), *env.normalisers_inside()]:
        raise InputError(
            f"The statistics of {', '.join(lost)} in this vector environment cannot be saved with "
            "the policy. Pass a function that makes one environment, with num_envs. Or take the "
            "wrapper off, and set normalize_observations=true or normalize_rewards=true."
        )


def mention_wrappers(env: EnvInstance) -> None:
    """Say which wrappers' statistics `predict` does not apply."""
    if learners := list(normalising.learning_wrappers(env)):
        notice(
            f"the statistics of {', '.join(learners)} are saved and shared with evaluation, but "
            "predict and exports do not apply them. agent.make_env() and "
            "agent.restore_wrappers(env) give an environment that does."
        )

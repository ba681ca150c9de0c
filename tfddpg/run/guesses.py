"""What a new run finds out about its environment. It is stored as settings, or else said."""

from collections.abc import Mapping
from typing import Any

from tfddpg.core.config import NORMALISERS, AlgorithmConfig
from tfddpg.core.errors import notice
from tfddpg.core.masks import MASK_KEY, option_counts
from tfddpg.envs.adapters import normalising
from tfddpg.envs.adapters.hidden_masks import hiding_wrapper, shows_a_mask
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.text_parts import text_keys
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.first_look import looking, own_layers, rewinds
from tfddpg.nn.inputs import image_leaves
from tfddpg.run.image_guesses import check_pixels

#: The value with which each of these settings asks for a guess.
_ASKING: dict[str, Any] = {"image_keys": None, "image_range": {}, "channels": "auto"}
_ASKING |= {"absorbed_wrappers": None, "env_seeding": "auto"}
#: Other libraries' names for an action mask.
_MASK_NAMES = {
    *("action_masks", "mask", "masks", "legal_actions", "legal_moves", "legal_action_mask"),
    *("avail_actions", "available_actions", "valid_actions", "valid_action_mask"),
}
_MASK_MEMBERS = MASK_KEY, "action_masks", "valid_action_mask", "get_action_mask"


def without_guessing(explicit: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings for a resumed run, which keeps the guesses that it has made."""
    return {name: x for name, x in explicit.items() if name not in _ASKING or x != _ASKING[name]}


def guess_absorbed(
    env: EnvInstance, config: AlgorithmConfig, asked: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings with which the agent takes over the work of normalising wrappers."""
    wanted, kinds = config.absorbed_wrappers, []
    has_images = any(image_leaves(group.observation, config) for group in spec_of(env).groups)
    for kind, setting in NORMALISERS.items():
        able = setting in type(config).model_fields and asked.get(setting, True)
        able = able and not (has_images and kind == normalising.OBSERVATION)
        if able and kind in (wanted or NORMALISERS) and normalising.absorbable(env, kind):
            kinds += [kind] if wanted != () else []
        elif kind in (wanted or ()):
            notice(f"absorbed_wrappers has no effect on {kind}: there is none to absorb.")
    for kind in kinds:
        notice(
            f"{kind} is switched off, and {NORMALISERS[kind]}=true does its work, so that its "
            "statistics are saved with the policy. "
            + (
                "predict and exports take observations that are not normalised."
                if kind == normalising.OBSERVATION
                else "It discounts by the run's gamma, and reported returns are the task's own."
            )
        )
    return {"absorbed_wrappers": kinds} | {NORMALISERS[kind]: True for kind in kinds}


def look_before_training(env: EnvInstance, config: AlgorithmConfig) -> AlgorithmConfig:
    """Say what a new run will not use, and give its settings with `env_seeding` worked out."""
    _mention_text(env)
    _mention_unread_masks(env, config)
    check_pixels(env, config)
    return config.model_copy(update={"env_seeding": _seeding(env, config)})


def _seeding(env: EnvInstance, config: AlgorithmConfig) -> str:
    if config.env_seeding != "auto":
        return config.env_seeding
    if not rewinds(env, config.step_timeout):
        return "each_episode"
    notice(
        "a seed takes this environment back to the start of its data, so only its first reset gets "
        "one (env_seeding=once). Evaluation plays its first episodes, unless eval_env holds others."
    )
    return "once"


def mention_wrappers(env: EnvInstance) -> None:
    """Say which wrappers' statistics `predict` does not apply, or the run does not even keep."""
    carried, lost = list(normalising.learning_wrappers(env)), normalising.unknown_learners(env)
    if isinstance(env, VectorView):
        carried, lost = [], [*carried, *lost, *env.normalisers_inside()]
    if carried:
        notice(
            f"the statistics of {', '.join(carried)} are saved and shared with evaluation, but "
            "predict and exports do not apply them. agent.restore_wrappers(env) puts them into an "
            "environment that is wrapped in the same way."
        )
    if lost:
        notice(
            f"{', '.join(lost)} may learn statistics, and those cannot be saved or shared with "
            "evaluation and predict. If so, take it off, and set normalize_observations=true or "
            "normalize_rewards=true."
        )


def _mention_text(env: EnvInstance) -> None:
    """Say which entries of the observation are left out."""
    if isinstance(env, Team):
        spaces = list(map(env.env.observation_space, env.agents.values()))
    else:
        spaces = [env.observation_space]
    if keys := dict.fromkeys(key for space in spaces for key in text_keys(space)):
        notice(f"the observation's text ({', '.join(keys)}) is left out: networks cannot read it.")


def _mention_unread_masks(env: EnvInstance, config: AlgorithmConfig) -> None:
    """Say so if there seems to be a mask, though none is found where masks are looked for."""
    spec = spec_of(env)
    if not any(option_counts(group.action) for group in spec.groups):
        return
    paths = [name for group in spec.groups for name in group.observation.leaves]
    if MASK_KEY in {path.partition(".")[0] for path in paths}:
        return
    found = [f"observation.{x}" for x in paths if x.rpartition(".")[2] in {MASK_KEY, *_MASK_NAMES}]
    if isinstance(env, Team):
        inner = getattr(env.unwrapped, "observation_space", None)
        if callable(inner) and any(shows_a_mask(inner(agent)) for agent in env.agents.values()):
            found.append(f"the {MASK_KEY} beneath its wrappers")
    elif hiding := hiding_wrapper(env):
        found.append(f"the {MASK_KEY} beneath {type(hiding).__name__}")
    for layer in own_layers(env):
        found += [f"its member {name}" for name in _MASK_MEMBERS if hasattr(layer, name)]
    if own_layers(env):
        with looking(env, config.step_timeout) as look:
            seen = look.reset(0)
            given = env.env.infos if isinstance(env, Team) and env.turns else seen.infos[0]
            given = given if isinstance(given, dict) else {}
            infos = [x for x in (given.values() if spec.team else [given]) if isinstance(x, dict)]
            if seen.legal is not None or any(MASK_KEY in info for info in infos):
                return
            found += sorted({f"info[{k!r}]" for x in infos for k in x.keys() & _MASK_NAMES})
    if found:
        notice(
            f"{found[0]} looks like an action mask, but is not used as one, so actions may be "
            f"illegal. Give a mask as observation[{MASK_KEY!r}] or info[{MASK_KEY!r}]."
        )

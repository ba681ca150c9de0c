"""The run whose weights a new one starts from."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.agents.settings.on_policy import OnPolicyConfig
from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import NETWORK_ROLES, ROLES, AlgorithmConfig, NetworkSettings
from tfddpg.core.errors import InputError, notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.paths import quoted, user_path
from tfddpg.core.records import State, prefixed
from tfddpg.core.run_settings import TaskSettings
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import FROM_A_LOG, NoEnvironment
from tfddpg.envs.adapters.wrappers import users_own
from tfddpg.ops.actions import BoxActions, squashed_by_tanh
from tfddpg.search.settings import SearchSettings
from tfddpg.storage.checkpoint import WRAPPERS, Checkpoint
from tfddpg.storage.manifest import MANIFEST
from tfddpg.storage.run_folder import RunFolder, read_whole

#: The fixed settings that are about a run and its data, and not about what its weights mean.
_OF_THE_RUN = {
    *("seed", "num_envs", "preset", "init_from", "eval_env", "eval_opponent", "auxiliary"),
    *("eval_env_kwargs", "eval_options", "shield"),
    *("env_kwargs", "max_episode_steps", "env_seeding", "rules", "pool_size", "end_by_clock"),
    *(
        "her",
        "her_checks_rewards",
        "dataset",
        "dataset_columns",
        "buffer_size",
        "train_freq",
        "n_steps",
    ),
    *("prioritized_replay", "priority_alpha", "weight_averaging"),
}
#: Those that may change in a run, but decide how its policy plays or what its values mean.
_OF_THE_POLICY = {
    *SearchSettings.model_fields,
    *("gamma", "exploration_final_eps"),
    *("eval_deterministic", "eval_simulations", "eval_search", "eval_policy_temperature"),
}
_OF_THE_ACTOR = {
    *NetworkSettings.model_fields,
    *TaskSettings.model_fields,
    *NETWORK_ROLES[:3],
    "gamma",
}
#: The log standard deviation with which another algorithm's actor begins to explore.
_LOG_STD = -2.0
#: Without them, a critic that knows nothing yet, or large first steps, would undo the actor.
_FOR_A_NEW_CRITIC = {"critic_warmup": 2_000, "critic_warmup_steps": 5_000}
_GENTLE = {"learning_rate": 1e-4, "target_kl": 0.02}


def starting_point(run: str | None, algorithm: str) -> Checkpoint | None:
    """The checkpoint that `init_from` names: RUN, RUN@best, RUN@STEP, or a checkpoint's folder."""
    if not run:
        return None
    path, which, parts = user_path(run), "last", ["policy", "weights", WRAPPERS]
    if "@" in path.name and not path.exists():
        name, _, which = path.name.rpartition("@")
        path = path.with_name(name)
    is_checkpoint = (path / MANIFEST).exists()
    source = read_whole(path, parts) if is_checkpoint else RunFolder(path).read(which, parts)
    if source.manifest.algorithm not in (
        known := (algorithm, *config_class(algorithm).starts_from)
    ):
        raise InputError(
            f"--init-from needs a run of {' or '.join(dict.fromkeys(known))}, but {run} is a "
            f"{source.manifest.algorithm} run."
        )
    return source


def _stored(start: Checkpoint) -> AlgorithmConfig:
    return config_class(start.manifest.algorithm).layered(start.manifest.config)


def _lasting(start: Checkpoint, kind: type[AlgorithmConfig]) -> dict[str, Any]:
    """The old run's settings that give its weights their meaning in a run of this kind."""
    theirs = _stored(start)
    names = {n for n in theirs.listed_settings() if theirs.is_fixed(n) or n in _OF_THE_POLICY}
    names &= kind.model_fields.keys() if _keeps_critics(theirs, kind) else _OF_THE_ACTOR
    return theirs.model_dump(mode="json", include=names - _OF_THE_RUN)


def _keeps_critics(theirs: AlgorithmConfig, kind: type[AlgorithmConfig]) -> bool:
    return isinstance(theirs, kind) or (theirs.needs_rewards and kind.takes_critics)


def inherited_settings(
    start: Checkpoint | None, algorithm: str, explicit: Mapping[str, Any]
) -> dict[str, Any]:
    """Those with which a new run plays as the old one did, from its first step."""
    if start is None:
        return {}
    kind, theirs = config_class(algorithm), _stored(start)
    spec = EnvSpec.from_json(start.manifest.spaces)
    if spec.is_padded and not explicit.get("pad_spaces", True):
        raise InputError(
            f"The weights of {explicit['init_from']} are for padded spaces, but pad_spaces is "
            "false. Leave it out."
        )
    if "wrappers" not in explicit and (names := users_own(theirs.wrappers)):
        raise InputError(
            f"The policy of {explicit['init_from']} acts through {names[0]}, your own code, which "
            "tfddpg runs only when you name it. Pass it again: --set "
            + quoted(f"wrappers={json.dumps(theirs.wrappers)}")
        )
    if theirs.shield and "shield" not in explicit:
        raise InputError(
            f"The policy of {explicit['init_from']} acts behind a shield, your own code, which "
            "tfddpg runs only when you name it. Pass it again with --set shield=FILE.py:FUNCTION, "
            "or go on without one, with --set shield=null."
        )
    further: dict[str, Any] = {}
    if start.manifest.algorithm != algorithm:
        further = _for_another_actor(theirs, kind, spec)
    elif (final := start.manifest.config.get("exploration_final_eps")) is not None:
        further = {"exploration_initial_eps": explicit.get("exploration_final_eps", final)}
    return _lasting(start, kind) | {n: x for n, x in further.items() if n in kind.listed_settings()}


def _for_another_actor(
    theirs: AlgorithmConfig, kind: type[AlgorithmConfig], spec: EnvSpec
) -> dict[str, Any]:
    has_boxes = BoxActions(spec.solo.action).size > 0
    squashes = has_boxes and squashed_by_tanh(
        spec.solo.action, getattr(theirs, "squash_output", True)
    )
    if has_boxes and not squashes and "squash_output" not in kind.model_fields:
        raise InputError(
            f"{kind.title}'s actor ends in tanh, and that of this {theirs.title} run does not. "
            "Go on with ppo, or clone the log again in a new run."
        )
    settings = {"squash_output": squashes, "scale_actions": True, "log_std_init": _LOG_STD}
    settings |= {"use_sde": False, "recurrent": False}
    settings["share_encoder"] = "share_encoder" in theirs.listed_settings() and getattr(
        theirs, "shares_encoder", False
    )
    settings |= _GENTLE if issubclass(kind, OnPolicyConfig) else {}
    return settings | ({} if _keeps_critics(theirs, kind) else _FOR_A_NEW_CRITIC)


def mention_changes(start: Checkpoint, config: AlgorithmConfig) -> None:
    """Say where a new run's settings differ from those that the weights were learnt with."""
    now = config.to_json()
    for name, before in _lasting(start, type(config)).items():
        is_a_model = name in ROLES and now.get(name)  # its shapes decide
        if now.get(name, before) != before and not is_a_model:
            notice(f"the weights of init_from were learnt with {name}={before}.")


def require_fit(source: Checkpoint, run: object, spec: EnvSpec) -> None:
    """Refuse weights that are for other spaces, or are not all there."""
    theirs = EnvSpec.from_json(source.manifest.spaces)
    remedy = FROM_A_LOG * (source.manifest.env == NoEnvironment.__name__)
    if not theirs.has_players_of(spec) or not all(
        old.observation.accepts(new.observation) and old.action.accepts(new.action)
        for old, new in zip(theirs.own_spaces(), spec.own_spaces(), strict=True)
    ):
        raise InputError(
            f"--init-from needs the same agents and spaces of the same shapes, with keys in the "
            f"same order, but {run} has {theirs} and this environment has {spec}.{remedy}"
        )
    for old, new in zip(theirs.groups, spec.groups, strict=True):
        if _stored(source).learns_by_bounds and not old.observation.has_bounds_of(new.observation):
            raise InputError(
                f"The weights of {run} suit only observations with the bounds of "
                f"{old.observation}, but this environment has {new.observation}. Give both tasks "
                "the same bounds, or leave --init-from out."
            )
        if not old.action.has_bounds_of(new.action):
            differ = f"{run} has the actions {old.action}, and this environment {new.action}"
            if remedy:
                raise InputError(f"--init-from needs the same bounds, but {differ}.{remedy}")
            notice(f"{differ}, so what it has learnt is stretched to the new bounds.")
    if "weights" not in source.states:
        raise InputError(
            f"{run} holds no critic, so a run cannot go on from it. Give {source.path.parent}."
        )


def take_weights(start: Checkpoint, algorithm: str, parts: Mapping[str, Stateful]) -> None:
    """Give a new agent the old one's weights. Of another algorithm, it takes what it can hold."""
    states = {name: start.states[name] for name in ("policy", "weights")}
    if start.manifest.algorithm != algorithm:
        policy, weights = states.values()
        actor = _actor_like(parts["policy"].state().arrays, policy.arrays)
        known = prefixed("target", actor) | actor
        if _keeps_critics(_stored(start), config_class(algorithm)):
            known |= weights.arrays
        own = parts["weights"].state().arrays
        states["policy"] = State(actor, policy.meta)
        states["weights"] = State({name: known.get(name, x) for name, x in own.items()})
    for name, state in states.items():
        parts[name].restore(state)


def _actor_like(own: Arrays, theirs: Arrays) -> Arrays:
    """Their actor, with the spread that a Gaussian one has beside its means."""
    actor = {name: x for name, x in own.items() if name.endswith("/log_std")} | theirs
    for name, start in ("actor/output/kernel", 0.0), ("actor/output/bias", _LOG_STD):
        if name in own and name in actor and own[name].shape[-1] == 2 * actor[name].shape[-1]:
            actor[name] = np.concatenate([actor[name], np.full_like(actor[name], start)], axis=-1)
    return actor

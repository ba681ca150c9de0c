"""The run whose weights a new one starts from."""

from collections.abc import Mapping
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import ROLES, AlgorithmConfig
from tfddpg.core.errors import InputError, notice
from tfddpg.core.padding import padded
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import NoEnvironment
from tfddpg.storage.checkpoint import WRAPPERS, Checkpoint
from tfddpg.storage.run_folder import RunFolder

#: The fixed settings that are about a run and its data, and not about what its weights mean.
_OF_THE_RUN = {
    *("seed", "num_envs", "preset", "init_from", "eval_env", "eval_opponent", "auxiliary"),
    *("env_kwargs", "max_episode_steps", "env_seeding", "rules", "her", "dataset", "pool_size"),
    *("buffer_size", "train_freq", "n_steps", "prioritized_replay", "priority_alpha"),
}


def inherited_settings(start: Checkpoint | None, explicit: Mapping[str, Any]) -> dict[str, Any]:
    """Those that give its weights their meaning."""
    if start is None:
        return {}
    kind = config_class(start.manifest.algorithm)
    theirs = kind.layered(start.manifest.config)
    names = {name for name in theirs.listed_settings() if theirs.is_fixed(name)} - _OF_THE_RUN
    inherited = theirs.model_dump(mode="json", include=names)
    if EnvSpec.from_json(start.manifest.spaces).is_padded and not explicit.get("pad_spaces", True):
        raise InputError(
            f"The weights of {explicit['init_from']} are for padded spaces, but pad_spaces is "
            "false. Leave it out."
        )
    return inherited


def mention_changes(start: Checkpoint, config: AlgorithmConfig) -> None:
    """Say where a new run's settings differ from those that the weights were learnt with."""
    now = config.to_json()
    for name, before in inherited_settings(start, {}).items():
        is_a_model = name in ROLES and now.get(name)  # its shapes decide
        if now.get(name, before) != before and not is_a_model:
            notice(f"the weights of init_from were learnt with {name}={before}.")


def starting_point(config: AlgorithmConfig, algorithm: str, spec: EnvSpec) -> Checkpoint | None:
    """The checkpoint that `init_from` names, once it is known to fit."""
    if not (run := config.init_from):
        return None
    source = RunFolder(run).newest(["policy", "weights", WRAPPERS])
    if source.manifest.algorithm not in (algorithm, *config_class(algorithm).starts_from):
        raise InputError(
            f"--init-from needs a {algorithm} run, but {run} is a {source.manifest.algorithm} run."
        )
    theirs = EnvSpec.from_json(source.manifest.spaces)
    spec = padded(spec) if theirs.is_padded else spec  # the new run inherits that
    if not theirs.has_players_of(spec) or not all(
        old.observation.accepts(new.observation) and old.action.accepts(new.action)
        for old, new in zip(theirs.own_spaces(), spec.own_spaces(), strict=True)
    ):
        raise InputError(
            f"--init-from needs the same agents and spaces of the same shapes, but {run} has "
            f"{theirs} and this environment has {spec}."
        )
    stored = config_class(source.manifest.algorithm).layered(source.manifest.config)
    for old, new in zip(theirs.groups, spec.groups, strict=True):
        if stored.learns_by_bounds and not old.observation.has_bounds_of(new.observation):
            raise InputError(
                f"The weights of {run} suit only observations with the bounds of "
                f"{old.observation}, but this environment has {new.observation}. Give both tasks "
                "the same bounds, or leave --init-from out."
            )
        if not old.action.has_bounds_of(new.action):
            differ = f"{run} has the actions {old.action}, and this environment {new.action}"
            if source.manifest.env == NoEnvironment.__name__:
                raise InputError(
                    f"--init-from needs the same bounds, but {differ}. Train that run with --env, "
                    "so that it gets the environment's."
                )
            notice(f"{differ}, so what it has learnt is stretched to the new bounds.")
    return source

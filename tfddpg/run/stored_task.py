"""The task of a run that has been trained, on its own environment or on another."""

from collections.abc import Mapping
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import FROM_A_LOG, EnvInstance, name_of, spec_of
from tfddpg.envs.task import Task
from tfddpg.storage.manifest import Identity


def settings_on(
    task: Task, run: Identity, explicit: Mapping[str, Any], *, held_out: bool = False
) -> AlgorithmConfig:
    """The run's settings, without those that belong to another environment or machine.

    Args:
        held_out: Whether the task is to be that of the run's evaluations.
    """
    stored = {**run.config, "device": "auto"}
    is_another = run.env_typed and task.source.reference != run.env
    is_evaluations = task.source.typed and task.source.typed == stored.get("eval_env")
    if is_another:
        stored["env_seeding"] = "auto"
    own = {name: stored.get(name, {}) for name in ("env_kwargs", "eval_env_kwargs")}
    is_held_out = held_out and (is_evaluations or not stored.get("eval_env"))
    stored["env_kwargs"] = own["env_kwargs"] | (own["eval_env_kwargs"] if is_held_out else {})
    if is_another or task.source.single:
        if is_another and stored["env_kwargs"] and "env_kwargs" not in explicit:
            notice(f"this other task is made without {listed(list(stored['env_kwargs']))}.")
        stored["env_kwargs"] = own["eval_env_kwargs"] if held_out and is_evaluations else {}
    return config_class(run.algorithm).layered(stored, explicit)


def env_for(task: Task, config: AlgorithmConfig, spec: EnvSpec, **kwargs: Any) -> EnvInstance:
    """A copy on which a policy for these spaces can play. An object is used as it was made."""
    made = task.make(config, **{} if task.source.single else kwargs)
    if not spec.accepts(spec_of(made)):
        name = task.source.reference or name_of(made)
        remedy = FROM_A_LOG * config.offline
        raise InputError(f"The policy needs {spec}, but {name} has {spec_of(made)}.{remedy}")
    return made

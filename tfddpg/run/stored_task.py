"""The task of a run that has been trained, on its own environment or on another."""

from collections.abc import Mapping
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import FROM_A_LOG, EnvInstance, name_of, spec_of
from tfddpg.envs.task import Task
from tfddpg.storage.manifest import Identity


def settings_on(task: Task, run: Identity, explicit: Mapping[str, Any]) -> AlgorithmConfig:
    """The run's settings, without those that belong to another environment or machine."""
    stored = {**run.config, "device": "auto"}
    is_another = run.env_typed and task.source.reference != run.env
    if is_another:
        stored["env_seeding"] = "auto"
    if is_another or task.source.single:
        stored["env_kwargs"] = {}
    return config_class(run.algorithm).layered(stored, explicit)


def env_for(task: Task, config: AlgorithmConfig, spec: EnvSpec, **kwargs: Any) -> EnvInstance:
    """A copy on which a policy for these spaces can play. An object is used as it was made."""
    made = task.make(config, **{} if task.source.single else kwargs)
    if not spec.accepts(spec_of(made)):
        name = task.source.reference or name_of(made)
        remedy = FROM_A_LOG * config.offline
        raise InputError(f"The policy needs {spec}, but {name} has {spec_of(made)}.{remedy}")
    return made

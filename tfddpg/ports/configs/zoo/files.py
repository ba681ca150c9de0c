"""Telling one of RL Zoo's files from a plain config file, and finding a task's entry in it."""

import os
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config_file import read_config
from tfddpg.core.errors import InputError, brief, listed, notice
from tfddpg.core.paths import shown, user_path
from tfddpg.envs.adapters.instance import name_of
from tfddpg.envs.providers import import_provider, is_atari
from tfddpg.ports.configs.zoo.entries import translate
from tfddpg.storage.ownership import whole_manifest
from tfddpg.storage.run_folder import RunFolder

_SIGNS = {"n_timesteps", "policy"}


def task_name(algorithm: str, env: Any, folder: str | os.PathLike[str] | None = None) -> str:
    """The id or the name of a run's task, as far as it is known without making an environment."""
    if env is None:
        stored = map(whole_manifest, RunFolder(folder).checkpoints().values()) if folder else ()
        env = next((x.env for x in stored if x), None) or config_class(algorithm).default_env
    if isinstance(env, str):
        if env.startswith("ale_py:"):  # only the registry knows all of its ids for games
            import_provider("ALE/Pong-v5")
        return env.rpartition(":")[2]
    return name_of(env) if isinstance(env, gym.Env) else getattr(env, "__name__", "this task")


def read_settings(
    path: str | os.PathLike[str], algorithm: str, env: Any = None, folder: Any = None
) -> dict[str, Any]:
    """The settings in a file. Of one that has an entry for each task, those of this run's."""
    data, fields = read_config(path), config_class(algorithm).model_fields
    entries = {name: x for name, x in data.items() if name.partition(".")[0] not in fields}
    if not any(isinstance(x, Mapping) and x.keys() & _SIGNS for x in entries.values()):
        return data
    file, task = shown(user_path(path)), task_name(algorithm, env, folder)
    fitting = [name for name in (task, *["atari"] * is_atari(task), "default") if name in data]
    family = task.rpartition("-v")[0] or task
    others = [name for name in data if name.rpartition("-v")[0] == family]
    if not fitting:
        raise InputError(
            f"{file} is an RL Zoo file, and has neither an entry for {task} nor a `default` one. "
            f"It has {listed(others or list(data))}. Add an entry, or name one of those with --env."
        )
    name, entry = fitting[0], data[fitting[0]]
    if not isinstance(entry, Mapping):
        raise InputError(f"The entry {name} of {file} should hold settings, but is {brief(entry)}.")
    for setting in data.keys() - entries.keys():
        raise InputError(f"{file} has {setting} outside of any task's entry. Indent it under one.")
    settings, lacks = translate(entry, algorithm, task)
    if lacks:
        raise InputError(
            f"The entry {name} of {file} asks for what tfddpg's {algorithm} lacks. Change the "
            "entry, or take these out:" + "".join(f"\n- {lack}" for lack in lacks)
        )
    why = f" It has {listed(others)}, but not {task}." if others and name != task else ""
    notice(f"taking the entry {name} of the RL Zoo file {file} for {task}, over preset=sb3.{why}")
    return settings

"""Everything that is decided and checked before TensorFlow loads and training starts."""

import math
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfddpg.algorithms.registry import config_class, portable
from tfddpg.core.config import OBJECT, AlgorithmConfig
from tfddpg.core.dataset import Dataset
from tfddpg.core.device_names import may_leave_the_host
from tfddpg.core.errors import notice
from tfddpg.core.machine import device_memory
from tfddpg.core.paths import quoted, shown
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_spaces import text_keys
from tfddpg.envs.adapters.instance import EnvInstance, NoEnvironment, name_of, spec_of
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.adapters.wrappers import without_folders
from tfddpg.envs.make_up import arguments_of, make_up_of
from tfddpg.envs.random_play import Player
from tfddpg.envs.source import EnvLike, EnvSource
from tfddpg.envs.task import Task
from tfddpg.run.datasets.opening import LogSource
from tfddpg.run.environments import clip_env, evaluation_envs, training_envs
from tfddpg.run.evaluate.controllers import RANDOM, baseline_controller
from tfddpg.run.evaluate.opponents import OpponentContext, Opponents
from tfddpg.run.goals import GoalReward
from tfddpg.run.init_from import mention_changes
from tfddpg.run.names import require_names_fit
from tfddpg.run.own_code import attach, not_named, require_named_code, stored_env
from tfddpg.run.resolver import resolve
from tfddpg.run.same_run import (
    collected_into,
    require_same,
    require_same_reference,
    require_same_task,
)
from tfddpg.run.settings import (
    fixed_changes,
    report_unused_settings,
    resumed_settings,
)
from tfddpg.run.wrapper_settings import mention_wrappers, require_reachable_statistics
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import FORMAT_VERSION, Identity
from tfddpg.storage.ownership import whole_manifest
from tfddpg.storage.run_folder import BEST, CONFIG_FILE, RunFolder, default_folder
from tfddpg.storage.run_writer import RunWriter, versions


@dataclass
class Plan:
    """A run that is ready to start, with its folder locked and its environments made."""

    identity: Identity
    config: AlgorithmConfig
    spec: EnvSpec
    writer: RunWriter
    envs: list[EnvInstance]  # just one, if other processes or a graph hold the batch
    subprocesses: Subprocesses | None
    source: EnvSource
    eval_envs: list[EnvInstance]  # `envs[0]` itself where there can be only one
    opponents: Opponents | None
    baseline: Player | None
    clip_env: EnvInstance | None
    resume: Checkpoint | None
    changes: dict[str, str]
    init_from: Checkpoint | None
    dataset: Dataset | None  # only until a new run has taken it in
    goal_reward: GoalReward | None


def make_plan(
    algorithm: str,
    env: EnvLike | None,
    eval_env: EnvLike | None,
    explicit: Mapping[str, Any],
    models: Mapping[str, Any],
    directory: str | os.PathLike[str] | None,
    stack: ExitStack,
    overwrite: bool = False,
    log: Any = None,
) -> Plan:
    """Check all that can be checked. `stack` closes the environments and releases the lock.

    With `overwrite` the plan is for a new run, whose first checkpoint replaces what is stored.
    `log` is a dataset that was given as an object.
    """
    kind = config_class(algorithm)
    if eval_env is not None:
        explicit = {**explicit, "eval_env": eval_env if isinstance(eval_env, str) else "(object)"}
    config = kind.layered(explicit)
    task = None if env is None else Task(env, stack)
    logs = LogSource(log, config)
    if directory is None and kind.offline and not task:
        directory = logs.own_folder(default_folder(algorithm, logs.name, config.seed))
    elif directory is None:
        task = task or Task(kind.default_env, stack)
        label = task.source.reference or name_of(task.first(config))
        directory = logs.own_folder(default_folder(algorithm, label, config.seed))
    folder = RunFolder(directory)
    writer, resume, init_from, changes = None, None, None, dict[str, str]()
    if overwrite:
        folder.require_replaceable()
        task = task or _own_env(folder, algorithm, stack)
    elif folder.checkpoints():
        writer = _lock(folder, stack)
        resume, task = _stored_run(folder, algorithm, task, explicit, stack)
    else:
        folder.require_unused()
    if not task:
        usual = NoEnvironment(logs.own_spec()) if kind.offline else kind.default_env
        task = Task(usual, stack)
    if resume:
        config, changes = _resumed_config(folder, resume.manifest, task, explicit, models)
        logs.mention_change(resume.manifest)
    else:
        config, _, init_from = resolve(algorithm, task, explicit)
        if init_from:
            mention_changes(init_from, config)
    first = task.first(config)
    spec, arguments = spec_of(first), arguments_of(first, task.source.given)

    with device_memory(math.inf if may_leave_the_host(config.device) else None):
        config.check(spec, name_of(first))  # `train` checks again once it knows such a device
    attach(config, models)
    goal_reward = GoalReward(first, config) if getattr(config, "her", False) else None
    dataset = None if resume else logs.open(spec, config)
    envs, subprocesses = training_envs(task, config, explicit, stack)
    evaluation = evaluation_envs(task, config, eval_env or explicit.get("eval_env"), stack)
    if not resume:
        require_reachable_statistics(first)
    if not isinstance(first, VectorView):
        mention_wrappers(first)
    config.use_task(first)
    opponents, filmed = None, clip_env(task, config)
    if evaluation and (rivals := config.opponent(spec)) is not None:
        typed = "eval_opponent" in explicit
        setting = OpponentContext(
            evaluation[0], config.team_of(spec), config.seed, typed, models=models
        )
        opponents = Opponents(rivals, setting)
    baseline = None
    if evaluation and config.baseline and not opponents:
        if config.baseline != RANDOM and ("baseline" not in explicit or config.baseline == OBJECT):
            raise not_named("baseline", config.baseline, _command(folder, algorithm))
        baseline = baseline_controller(config.baseline, spec, config, config.seed)
    require_names_fit(config, spec)
    report_unused_settings(config, spec, explicit)
    if not resume:
        _mention_what_is_there(folder, overwrite)
        _mention_text(first)
        if config.eval_interval and not evaluation:
            notice("there is no environment, so nothing is evaluated. --env would name one.")
        if spec.is_padded and not (init_from or "pad_spaces" in explicit):
            notice(
                "padding the agents' spaces, since many differ. pad_spaces=false turns that off."
            )
    if writer is None:
        writer = _lock(folder, stack, overwrite)
        if not overwrite:
            folder.require_unused()  # another process may have come and gone meanwhile
    identity = Identity(
        algorithm=algorithm,
        env=task.source.reference or name_of(first),
        env_typed=task.source.typed,
        env_make_up=make_up_of(first),
        env_arguments=arguments | collected_into(resume),
        spaces=spec.to_json(),
        config=config.to_json(),
        versions=versions(),
        dataset_digest=resume.manifest.dataset_digest if resume else logs.digest,
        longest_episode=resume.manifest.longest_episode if resume else 0,
        first_format=resume.manifest.first_format if resume else FORMAT_VERSION,
    )
    return Plan(
        identity=identity,
        config=config,
        spec=spec,
        writer=writer,
        envs=envs,
        subprocesses=subprocesses,
        source=task.source,
        eval_envs=evaluation,
        opponents=opponents,
        baseline=baseline,
        clip_env=filmed,
        resume=resume,
        changes=changes,
        init_from=init_from,
        dataset=dataset,
        goal_reward=goal_reward,
    )


def _mention_text(env: EnvInstance) -> None:
    """Say which entries of the observation are left out."""
    if isinstance(env, Team):
        spaces = list(map(env.env.observation_space, env.agents.values()))
    else:
        spaces = [env.observation_space]
    if keys := dict.fromkeys(key for space in spaces for key in text_keys(space)):
        notice(f"the observation's text ({', '.join(keys)}) is left out: networks cannot read it.")


def _mention_what_is_there(folder: RunFolder, overwrite: bool) -> None:
    if overwrite and (stored := folder.checkpoints()):
        notice(f"replacing the run in {folder}, which had done {max(stored):,} steps.")
    for path in sorted(folder.path.glob(f"seed[0-9]*/{CONFIG_FILE}"))[:1]:
        notice(
            f"{folder} holds the runs of --seeds, and a new run in it hides them from reports. To "
            f"resume one of them, stop, and give its folder, as in --dir {shown(path.parent)}."
        )


def _command(folder: RunFolder, algorithm: str) -> str:
    typed = portable(algorithm)
    name = quoted(typed) if isinstance(typed, str) else "FILE.py:CLASS"
    return f"tfddpg train {name} --dir {quoted(str(folder))}"


def _own_env(folder: RunFolder, algorithm: str, stack: ExitStack) -> Task | None:
    """The environment of a run that is to be overwritten, if one of its checkpoints says which."""
    for manifest in filter(None, map(whole_manifest, folder.checkpoints().values())):
        if manifest.env == NoEnvironment.__name__:
            return None
        return Task(stored_env(manifest, f"{_command(folder, algorithm)} --overwrite"), stack)
    return None


def _stored_run(
    folder: RunFolder,
    algorithm: str,
    task: Task | None,
    explicit: Mapping[str, Any],
    stack: ExitStack,
) -> tuple[Checkpoint | None, Task | None]:
    """The checkpoint to go on from, and the task.

    A run that failed before it had anything to keep may be corrected, and then starts anew.
    """
    newest = folder.newest()
    manifest = newest.manifest
    require_same(folder, "algorithm", manifest.algorithm, algorithm)
    if alone := not task and manifest.env == NoEnvironment.__name__:
        task = Task(NoEnvironment(EnvSpec.from_json(manifest.spaces)), stack)
    task = task or Task(stored_env(manifest, _command(folder, algorithm)), stack)
    require_same_reference(folder, manifest, task.source)
    untrained = manifest.time_step == 0 and not (folder.path / BEST).exists()
    corrected = untrained and fixed_changes(config_class(algorithm), manifest.config, explicit)
    return (None, None if alone else task) if corrected else (newest, task)


def _resumed_config(
    folder: RunFolder,
    manifest: Identity,
    task: Task,
    explicit: Mapping[str, Any],
    models: Mapping[str, Any],
) -> tuple[AlgorithmConfig, dict[str, str]]:
    """The stored settings with the user's changes, and those changes. The task must be the same."""
    kind, stored = config_class(manifest.algorithm), manifest.config
    renamed = {role: explicit[role] for role in models if stored.get(role)}  # shapes decide
    if (old := stored.get("shield")) and (new := explicit.get("shield")):
        names = {Path(x).name if isinstance(x, str) else OBJECT for x in (old, new)}
        if len(names) == 1 or OBJECT in names:  # its file may have moved
            renamed["shield"] = new
    wrappers = kind.layered(explicit).wrappers
    if without_folders(wrappers) == without_folders(kind.layered(stored).wrappers):
        renamed["wrappers"] = wrappers
    config, changes = resumed_settings(kind, {**stored, **renamed}, explicit, folder.path)
    require_named_code(config, explicit, _command(folder, manifest.algorithm))
    first = task.first(config)
    require_same_task(folder, manifest, first, task.source.given)
    return config, changes


def _lock(folder: RunFolder, stack: ExitStack, overwrite: bool = False) -> RunWriter:
    writer = RunWriter(folder, overwrite=overwrite)
    stack.callback(writer.close)
    return writer

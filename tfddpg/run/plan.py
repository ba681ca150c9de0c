"""Everything that is decided and checked before TensorFlow loads and training starts."""

import json
import math
import os
import shlex
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import AlgorithmConfig, RunSettings
from tfddpg.core.device_names import may_leave_the_host
from tfddpg.core.errors import InputError, notice
from tfddpg.core.memory import device_memory
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.source import (
    EnvLike,
    EnvSource,
    Made,
    is_registered,
    make_up_of,
    name_of,
    spec_of,
    tensor_form,
)
from tfddpg.envs.subprocesses import Subprocesses
from tfddpg.envs.wrappers import users_own, without_folders
from tfddpg.run.environments import Maker, clip_env, evaluation_envs, training_envs
from tfddpg.run.models import attach
from tfddpg.run.opponents import Opponents, Setting
from tfddpg.run.settings import (
    fixed_changes,
    mention_idle,
    new_settings,
    resumed_settings,
    suggest_for_images,
)
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import BEST, RunFolder, default_folder
from tfddpg.storage.run_writer import RunWriter, versions


@dataclass
class Plan:
    """A run that is ready to start, with its folder locked and its environments made."""

    identity: Identity
    config: AlgorithmConfig
    spec: EnvSpec
    writer: RunWriter
    envs: list[Made]  # just one, if other processes or a graph hold the batch
    subprocesses: Subprocesses | None
    source: EnvSource
    eval_envs: list[Made]  # `envs[0]` itself where there can be only one
    opponents: Opponents | None
    clip_env: Made | None
    resume: Checkpoint | None
    changes: dict[str, str]
    init_from: Checkpoint | None


def stored_env(identity: Identity, command: str) -> str:
    """A run's environment, if making it runs no code that the stored file names."""
    if identity.env_typed and is_registered(identity.env):
        return identity.env
    hint = shlex.quote(identity.env_typed) if identity.env_typed else "FILE.py:CALLABLE"
    raise InputError(
        f"This run's environment ({identity.env}) is your own code, which tfddpg runs only when "
        f"you name it. Pass it again: {command} --env {hint}"
    )


def require_named_wrappers(config: RunSettings, explicit: Mapping[str, Any], command: str) -> None:
    """Refuse to make wrappers whose code only the stored file names."""
    if "wrappers" not in explicit and (names := users_own(config.wrappers)):
        typed = shlex.quote(f"wrappers={json.dumps(config.wrappers)}")
        raise InputError(
            f"This run's wrapper {names[0]} is your own code, which tfddpg runs only when you "
            f"name it. Pass it again: {command} --set {typed}"
        )


def make_plan(
    algorithm: str,
    env: EnvLike | None,
    eval_env: EnvLike | None,
    explicit: Mapping[str, Any],
    models: Mapping[str, Any],
    directory: str | os.PathLike[str] | None,
    stack: ExitStack,
) -> Plan:
    """Check all that can be checked. `stack` closes the environments and releases the lock."""
    kind = config_class(algorithm)
    if eval_env is not None:
        explicit = {**explicit, "eval_env": eval_env if isinstance(eval_env, str) else "(object)"}
    config = kind.layered(explicit)
    maker = None if env is None else Maker(env, stack)
    if directory is None:
        maker = maker or Maker(kind.default_env, stack)
        label = maker.source.reference or name_of(maker.first(config))
        directory = default_folder(algorithm, label, config.seed)
    folder = RunFolder(directory)

    writer, resume, init_from = None, None, None
    changes: dict[str, str] = {}
    if folder.checkpoints():
        writer = _lock(folder, stack)
        resume = folder.newest()
        require_same(folder, "algorithm", resume.manifest.algorithm, algorithm)
        command = f"tfddpg train {algorithm} --dir {shlex.quote(str(folder.path))}"
        maker = maker or Maker(stored_env(resume.manifest, command), stack)
        _require_same_reference(folder, resume.manifest, maker.source)
        untrained = resume.manifest.time_step == 0 and not (folder.path / BEST).exists()
        if untrained and fixed_changes(kind, resume.manifest.config, explicit):
            resume = None  # it failed before it had anything to keep, and this is the correction
    else:
        folder.require_unused()

    if resume:
        assert maker
        stored = resume.manifest.config
        renamed = {role: explicit[role] for role in models if stored.get(role)}  # shapes decide
        if without_folders(config.wrappers) == without_folders(kind.stored(stored).wrappers):
            renamed["wrappers"] = config.wrappers
        config, changes = resumed_settings(kind, {**stored, **renamed}, explicit, folder.path)
        require_named_wrappers(config, explicit, command)
        first = maker.first(config)
        spec = spec_of(first)
        require_same(folder, "environment", resume.manifest.env_make_up, make_up_of(first))
        require_same(folder, "pair of spaces", EnvSpec.from_json(resume.manifest.spaces), spec)
    else:
        maker = maker or Maker(kind.default_env, stack)
        first = maker.first(config)
        spec, inherited = spec_of(first), {}
        if config.init_from:
            init_from = _starting_point(config.init_from, algorithm, spec)
            theirs = kind.stored(init_from.manifest.config)
            inherited = theirs.model_dump(mode="json", include=theirs.weight_settings())
        single = maker.source.single and not tensor_form(first)
        asked = {**inherited, **explicit}
        config = new_settings(kind, name_of(first), spec, asked, single, maker.source.typed)
        for name, value in config.to_json().items():
            if value != inherited.get(name, value) and name not in models:
                notice(f"the weights of init_from were learnt with {name}={inherited[name]}.")
        first = maker.first(config)

    with device_memory(math.inf if may_leave_the_host(config.device) else None):
        config.check(spec, name_of(first))  # `train` checks again once it knows such a device
    attach(config, models)
    envs, subprocesses = training_envs(maker, config, explicit, stack)
    evaluation = evaluation_envs(maker, config, eval_env or explicit.get("eval_env"), stack)
    opponents, filmed = None, clip_env(maker, config)
    if evaluation and (rivals := config.opponent(spec)) is not None:
        typed = "eval_opponent" in explicit
        setting = Setting(evaluation[0], config.team_of(spec), config.seed, typed, models=models)
        opponents = Opponents(rivals, setting)
    mention_idle(config, spec, explicit)
    if not resume:
        suggest_for_images(config, spec, name_of(first), explicit)
    if writer is None:
        writer = _lock(folder, stack)
        folder.require_unused()  # another process may have come and gone meanwhile
    identity = Identity(
        algorithm=algorithm,
        env=maker.source.reference or name_of(first),
        env_typed=maker.source.typed,
        env_make_up=make_up_of(first),
        spaces=spec.to_json(),
        config=config.to_json(),
        versions=versions(),
    )
    return Plan(
        identity,
        config,
        spec,
        writer,
        envs,
        subprocesses,
        maker.source,
        evaluation,
        opponents,
        filmed,
        resume,
        changes,
        init_from,
    )


def _lock(folder: RunFolder, stack: ExitStack) -> RunWriter:
    writer = RunWriter(folder)
    stack.callback(writer.close)
    return writer


def require_same(folder: RunFolder, what: str, stored: object, given: object) -> None:
    """Refuse a folder whose run differs from this one in `what`."""
    if stored != given:
        raise InputError(
            f"{folder.path} holds another run: its {what} is {stored}, not {given}. Choose another "
            "--dir for a new run; --init-from carries weights over."
        )


def _require_same_reference(folder: RunFolder, stored: Identity, source: EnvSource) -> None:
    if source.typed and stored.env_typed:
        require_same(folder, "environment", stored.env, source.reference)
        if os.path.abspath(source.typed) != os.path.abspath(stored.env_typed):
            notice(
                f"this run last used {stored.env_typed}, and goes on with {source.typed}. If that "
                "is another task, stop and choose another --dir."
            )


def _starting_point(run: str, algorithm: str, spec: EnvSpec) -> Checkpoint:
    source = RunFolder(run).newest(["policy", "weights"])
    if source.manifest.algorithm != algorithm:
        raise InputError(
            f"--init-from needs a {algorithm} run, but {run} is a {source.manifest.algorithm} run."
        )
    theirs = EnvSpec.from_json(source.manifest.spaces)
    if not theirs.has_players_of(spec) or not all(
        old.observation.accepts(new.observation) and old.action.accepts(new.action)
        for old, new in zip(theirs.groups, spec.groups, strict=True)
    ):
        raise InputError(
            f"--init-from needs the same agents and spaces of the same shapes, but {run} has "
            f"{theirs} and this environment has {spec}."
        )
    return source

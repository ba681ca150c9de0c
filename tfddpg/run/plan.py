"""Everything that is decided and checked before TensorFlow loads and training starts."""

import math
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tfddpg.algorithms.registry import config_class, portable
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.device_names import may_leave_the_host
from tfddpg.core.errors import InputError, notice
from tfddpg.core.memory import device_memory
from tfddpg.core.paths import quoted, starting_directory
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.adapters.wrappers import without_folders
from tfddpg.envs.first_look import keep_level
from tfddpg.envs.make_up import BOUND, arguments_of, make_up_of
from tfddpg.envs.rewinding import rewinds
from tfddpg.envs.source import EnvLike, EnvSource, tensor_form
from tfddpg.run import guesses
from tfddpg.run.environments import EnvFactory, clip_env, evaluation_envs, training_envs
from tfddpg.run.evaluate.opponents import OpponentContext, Opponents
from tfddpg.run.image_guesses import guess_images
from tfddpg.run.own_code import attach, require_named_wrappers, stored_env
from tfddpg.run.settings import (
    fixed_changes,
    new_settings,
    report_unused_settings,
    resumed_settings,
    suggest_for_images,
)
from tfddpg.run.trained import WRAPPERS
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import FORMAT_VERSION, Identity
from tfddpg.storage.ownership import whole_manifest
from tfddpg.storage.run_folder import BEST, RunFolder, default_folder
from tfddpg.storage.run_writer import RunWriter, versions

_EMPTY = "[]", "{}"
_NEW_RUN = "Choose another --dir for a new run, or replace this one with --overwrite."
_OTHER_TASK = f"{_NEW_RUN} If the spaces are the same, --init-from carries the weights over."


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
    eval_rewinds: bool
    opponents: Opponents | None
    clip_env: EnvInstance | None
    resume: Checkpoint | None
    changes: dict[str, str]
    init_from: Checkpoint | None


def make_plan(
    algorithm: str,
    env: EnvLike | None,
    eval_env: EnvLike | None,
    explicit: Mapping[str, Any],
    models: Mapping[str, Any],
    directory: str | os.PathLike[str] | None,
    stack: ExitStack,
    overwrite: bool = False,
) -> Plan:
    """Check all that can be checked. `stack` closes the environments and releases the lock.

    With `overwrite` the plan is for a new run, whose first checkpoint replaces what is stored.
    """
    kind = config_class(algorithm)
    if eval_env is not None:
        explicit = {**explicit, "eval_env": eval_env if isinstance(eval_env, str) else "(object)"}
    config = kind.layered(explicit)
    factory = None if env is None else EnvFactory(env, stack)
    if directory is None:
        factory = factory or EnvFactory(kind.default_env, stack)
        label = factory.source.reference or name_of(factory.first(config))
        directory = default_folder(algorithm, label, config.seed)
    folder = RunFolder(directory)
    writer, resume, init_from, changes = None, None, None, dict[str, str]()
    if overwrite:
        folder.require_replaceable()
        factory = factory or _own_env(folder, algorithm, stack)
    elif folder.checkpoints():
        writer = _lock(folder, stack)
        resume, factory = _stored_run(folder, algorithm, factory, explicit, stack)
    else:
        folder.require_unused()
    factory = factory or EnvFactory(kind.default_env, stack)
    if resume:
        config, changes = _resumed_config(folder, resume.manifest, factory, explicit, models)
    else:
        config, init_from = _new_config(algorithm, factory, explicit, models)
    first = factory.first(config)
    spec, arguments = spec_of(first), arguments_of(first, factory.source.given)

    with device_memory(math.inf if may_leave_the_host(config.device) else None):
        config.check(spec, name_of(first))  # `train` checks again once it knows such a device
    attach(config, models)
    envs, subprocesses = training_envs(factory, config, explicit, stack)
    evaluation = evaluation_envs(factory, config, eval_env or explicit.get("eval_env"), stack)
    if not resume:  # only now, since subprocesses must not inherit what a reset starts
        spare = evaluation[0] if evaluation and not config.eval_env else first
        config = guesses.look_before_training(spare, config)
        keep_level(envs, config.step_timeout)
    guesses.mention_wrappers(first)
    eval_rewinds = config.env_seeding == "once"
    if evaluation and config.eval_env and not eval_rewinds:
        eval_rewinds = rewinds(evaluation[0], config.step_timeout)
    opponents, filmed = None, clip_env(factory, config)
    if evaluation and (rivals := config.opponent(spec)) is not None:
        typed = "eval_opponent" in explicit
        setting = OpponentContext(
            evaluation[0], config.team_of(spec), config.seed, typed, models=models
        )
        opponents = Opponents(rivals, setting)
    report_unused_settings(config, spec, explicit)
    if not resume:
        suggest_for_images(config, spec, name_of(first), explicit)
    if writer is None:
        writer = _lock(folder, stack, overwrite)
        if not overwrite:
            folder.require_unused()  # another process may have come and gone meanwhile
    identity = Identity(
        algorithm=algorithm,
        env=factory.source.reference or name_of(first),
        env_typed=factory.source.typed,
        env_make_up=make_up_of(first),
        env_arguments=arguments | _collected_into(resume),
        spaces=spec.to_json(),
        config=config.to_json(),
        versions=versions(),
        first_format=resume.manifest.first_format if resume else FORMAT_VERSION,
    )
    return Plan(
        identity,
        config,
        spec,
        writer,
        envs,
        subprocesses,
        factory.source,
        evaluation,
        eval_rewinds,
        opponents,
        filmed,
        resume,
        changes,
        init_from,
    )


def _command(folder: RunFolder, algorithm: str) -> str:
    typed = portable(algorithm)
    name = quoted(typed) if isinstance(typed, str) else "FILE.py:CLASS"
    return f"tfddpg train {name} --dir {quoted(str(folder))}"


def _own_env(folder: RunFolder, algorithm: str, stack: ExitStack) -> EnvFactory | None:
    """The environment of a run that is to be overwritten, if one of its checkpoints says which."""
    for manifest in filter(None, map(whole_manifest, folder.checkpoints().values())):
        return EnvFactory(stored_env(manifest, f"{_command(folder, algorithm)} --overwrite"), stack)
    return None


def _stored_run(
    folder: RunFolder,
    algorithm: str,
    factory: EnvFactory | None,
    explicit: Mapping[str, Any],
    stack: ExitStack,
) -> tuple[Checkpoint | None, EnvFactory]:
    """The checkpoint to go on from, and the environment's factory.

    A run that failed before it had anything to keep may be corrected, and then starts anew.
    """
    newest = folder.newest()
    manifest = newest.manifest
    require_same(folder, "algorithm", manifest.algorithm, algorithm)
    factory = factory or EnvFactory(stored_env(manifest, _command(folder, algorithm)), stack)
    _require_same_reference(folder, manifest, factory.source)
    untrained = manifest.time_step == 0 and not (folder.path / BEST).exists()
    corrected = untrained and fixed_changes(
        config_class(algorithm), manifest.config, guesses.without_guessing(explicit)
    )
    return None if corrected else newest, factory


def _resumed_config(
    folder: RunFolder,
    manifest: Identity,
    factory: EnvFactory,
    explicit: Mapping[str, Any],
    models: Mapping[str, Any],
) -> tuple[AlgorithmConfig, dict[str, str]]:
    """The stored settings with the user's changes, and those changes. The task must be the same."""
    kind, stored = config_class(manifest.algorithm), manifest.config
    explicit = guesses.without_guessing(explicit)
    renamed = {role: explicit[role] for role in models if stored.get(role)}  # shapes decide
    wrappers = kind.layered(explicit).wrappers
    if without_folders(wrappers) == without_folders(kind.stored(stored).wrappers):
        renamed["wrappers"] = wrappers
    config, changes = resumed_settings(kind, {**stored, **renamed}, explicit, folder.path)
    require_named_wrappers(config, explicit, _command(folder, manifest.algorithm))
    first = factory.first(config)
    require_same(folder, "environment", manifest.env_make_up, make_up_of(first), _OTHER_TASK)
    if manifest.first_format > 1:
        _compare_arguments(
            folder, manifest.env_arguments, arguments_of(first, factory.source.given)
        )
    require_same(folder, "pair of spaces", EnvSpec.from_json(manifest.spaces), spec_of(first))
    return config, changes


def _collected_into(resume: Checkpoint | None) -> dict[str, str]:
    """The arguments that began empty. They are no task, but a place for the environment's notes."""
    stored = resume.manifest.env_arguments if resume else {}
    return {name: text for name, text in stored.items() if text in _EMPTY}


def _compare_arguments(folder: RunFolder, stored: dict[str, str], given: dict[str, str]) -> None:
    """A function's arguments need not be about the task, so a change in those is only mentioned."""
    for name in sorted(stored.keys() | given.keys()):
        before, now = (each.get(name, "not given") for each in (stored, given))
        in_both = name in stored and name in given  # a newer wrapper may have more arguments
        if before in _EMPTY and in_both:
            continue
        if not name.startswith(BOUND) and (in_both or "." not in name):
            require_same(folder, f"environment's argument {name}", before, now, _OTHER_TASK)
        elif before != now and in_both:
            notice(
                f"the environment's argument {name.removeprefix(BOUND)} was {before}, and is now "
                f"{now}. If that is another task, stop and choose another --dir."
            )


def _new_config(
    algorithm: str, factory: EnvFactory, explicit: Mapping[str, Any], models: Mapping[str, Any]
) -> tuple[AlgorithmConfig, Checkpoint | None]:
    """The settings of a new run, and the checkpoint whose weights it starts from."""
    kind = config_class(algorithm)
    config = kind.layered(explicit)
    first, init_from, inherited = factory.first(config), None, {}
    if config.init_from:
        init_from = _starting_point(config.init_from, algorithm, spec_of(first))
        theirs = kind.stored(init_from.manifest.config)
        inherited = theirs.model_dump(mode="json", include=theirs.weight_settings())
    single, asked = factory.source.single and not tensor_form(first), {**inherited, **explicit}
    if vector := factory.source.vector:
        single, asked = False, {"num_envs": vector.num_envs, **asked}

    def settled(layer: Mapping[str, Any]) -> AlgorithmConfig:
        return new_settings(
            kind, name_of(first), spec_of(first), layer, single, factory.source.typed
        )

    if not init_from:
        asked |= guess_images(first, settled(asked))
    config = settled(asked | guesses.guess_absorbed(first, settled(asked), asked))
    for name, value in config.to_json().items():
        if value != inherited.get(name, value) and name not in models:
            notice(f"the weights of init_from were learnt with {name}={inherited[name]}.")
    return config, init_from


def _lock(folder: RunFolder, stack: ExitStack, overwrite: bool = False) -> RunWriter:
    writer = RunWriter(folder, overwrite=overwrite)
    stack.callback(writer.close)
    return writer


def require_same(
    folder: RunFolder, what: str, stored: object, given: object, advice: str = _NEW_RUN
) -> None:
    """Refuse a folder whose run differs from this one in `what`."""
    if stored != given:
        raise InputError(
            f"{folder} holds another run: its {what} is {stored}, not {given}. {advice}"
        )


def _require_same_reference(folder: RunFolder, stored: Identity, source: EnvSource) -> None:
    if source.typed and stored.env_typed:
        require_same(folder, "environment", stored.env, source.reference, _OTHER_TASK)
        texts = (text.replace("\\", "/") for text in (source.typed, stored.env_typed))
        if len({os.path.normpath(starting_directory() / text) for text in texts}) > 1:
            notice(
                f"this run last used {stored.env_typed}, and goes on with {source.typed}. If that "
                "is another task, stop and choose another --dir."
            )


def _starting_point(run: str, algorithm: str, spec: EnvSpec) -> Checkpoint:
    source = RunFolder(run).newest(["policy", "weights", WRAPPERS])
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

"""Everything that is decided and checked before TensorFlow loads and training starts."""

import os
import shlex
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import AlgorithmConfig, RunSettings
from tfddpg.core.errors import InputError, notice
from tfddpg.core.spaces import EnvSpec
from tfddpg.envs.gym_batch import spec_of
from tfddpg.envs.source import EnvLike, EnvSource, GymEnv, is_registered, make_up_of, name_of
from tfddpg.run.settings import fixed_changes, mention_idle, new_settings, resumed_settings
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
    envs: list[GymEnv]
    eval_env: GymEnv | None  # `envs[0]` itself where there can be only one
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


class _Maker:
    """Makes a source's environments, and has `stack` close those that it made."""

    def __init__(self, env: EnvLike, stack: ExitStack) -> None:
        self.source, self._stack = EnvSource(env), stack
        self._first: tuple[object, GymEnv, ExitStack] | None = None

    def first(self, config: RunSettings) -> GymEnv:
        """The first environment. It is made again only if its arguments have changed."""
        arguments = (config.env_kwargs, config.max_episode_steps)
        if self._first is None or self._first[0] != arguments:
            if self._first:
                self._first[2].close()
            own = self._stack.enter_context(ExitStack())
            self._first = (arguments, self.another(config, own), own)
        return self._first[1]

    def another(self, config: RunSettings, stack: ExitStack | None = None) -> GymEnv:
        """One more environment."""
        env = self.source.make(config.env_kwargs, config.max_episode_steps)
        if not self.source.single:
            (stack or self._stack).callback(env.close)
        return env


def make_plan(
    algorithm: str,
    env: EnvLike | None,
    eval_env: EnvLike | None,
    explicit: Mapping[str, Any],
    directory: str | os.PathLike[str] | None,
    stack: ExitStack,
) -> Plan:
    """Check all that can be checked. `stack` closes the environments and releases the lock."""
    kind = config_class(algorithm)
    if eval_env is not None:
        explicit = {**explicit, "eval_env": eval_env if isinstance(eval_env, str) else "(object)"}
    config = kind.layered(explicit)
    maker = None if env is None else _Maker(env, stack)
    if directory is None:
        maker = maker or _Maker(kind.default_env, stack)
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
        maker = maker or _Maker(stored_env(resume.manifest, command), stack)
        _require_same_reference(folder, resume.manifest, maker.source)
        untrained = resume.manifest.time_step == 0 and not (folder.path / BEST).exists()
        if untrained and fixed_changes(kind, resume.manifest.config, explicit):
            resume = None  # it failed before it had anything to keep, and this is the correction
    else:
        folder.require_unused()

    if resume:
        assert maker
        config, changes = resumed_settings(kind, resume.manifest.config, explicit, folder.path)
        first = maker.first(config)
        spec = spec_of(first)
        require_same(folder, "environment", resume.manifest.env_make_up, make_up_of(first))
        require_same(folder, "pair of spaces", EnvSpec.from_json(resume.manifest.spaces), spec)
    else:
        maker = maker or _Maker(kind.default_env, stack)
        first = maker.first(config)
        spec, inherited = spec_of(first), {}
        if config.init_from:
            init_from = _starting_point(config.init_from, algorithm, spec)
            stored = init_from.manifest.config
            inherited = {name: stored[name] for name in kind.weight_settings() & stored.keys()}
        config = new_settings(kind, name_of(first), spec, {**inherited, **explicit})
        first = maker.first(config)

    config.check(spec, name_of(first))
    envs = _training_envs(maker, config)
    evaluation = _evaluation_env(maker, config, eval_env or explicit.get("eval_env"), stack)
    mention_idle(config, spec, explicit)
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
    return Plan(identity, config, spec, writer, envs, evaluation, resume, changes, init_from)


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
    if not all(
        old.observation.accepts(new.observation) and old.action.accepts(new.action)
        for old, new in zip(theirs.groups, spec.groups, strict=False)
    ):
        raise InputError(
            f"--init-from needs spaces of the same shapes, but {run} has {theirs} and this "
            f"environment has {spec}."
        )
    return source


def _training_envs(maker: _Maker, config: RunSettings) -> list[GymEnv]:
    envs = [maker.first(config), *(maker.another(config) for _ in range(config.num_envs - 1))]
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        raise InputError(
            f"num_envs={config.num_envs} needs that many environments, but there is only one. Pass "
            "an id, or a function that makes a new one at each call."
        )
    return envs


def _evaluation_env(
    maker: _Maker, config: RunSettings, given: EnvLike | None, stack: ExitStack
) -> GymEnv | None:
    first = maker.first(config)
    if not config.eval_every:
        return None
    if config.eval_in_place and (config.eval_env or config.num_envs > 1):
        raise InputError(
            "eval_in_place is for when only one environment can exist, so it cannot be combined "
            "with eval_env or with num_envs above 1. Leave one of them out."
        )
    if config.eval_env is None:
        env = first if config.eval_in_place else maker.another(config)
    elif given is None and not is_registered(config.eval_env):
        raise InputError(
            f"This run evaluates on your own code ({config.eval_env}), which tfddpg runs only when "
            "you name it. Pass --eval-env again, or --eval-every 0."
        )
    else:
        plain = RunSettings(max_episode_steps=config.max_episode_steps)
        env = _Maker(given or config.eval_env, stack).another(plain)
    if not spec_of(first).accepts(spec_of(env)):
        raise InputError(
            f"The evaluation environment needs the spaces of the training one ({spec_of(first)}), "
            f"but has {spec_of(env)}."
        )
    if env.unwrapped is first.unwrapped and config.num_envs > 1:
        raise InputError("With num_envs above 1, evaluation needs an environment of its own.")
    return first if env.unwrapped is first.unwrapped else env

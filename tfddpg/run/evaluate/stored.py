"""A stored policy or a controller, and its environment, for the commands that play."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np

from tfddpg.agents.settings.search import IN_EVALUATIONS
from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import ROLES, AlgorithmConfig
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.interfaces import Policy
from tfddpg.core.paths import quoted
from tfddpg.core.records import State
from tfddpg.core.run_settings import NORMALISERS
from tfddpg.core.settings import merge
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.adapters.normalising import REWARD, Statistics, absorb, absorbable
from tfddpg.envs.random_play import Player
from tfddpg.envs.source import EnvLike
from tfddpg.envs.task import Task
from tfddpg.run.evaluate.controllers import (
    controller,
    exports_named,
    is_controller,
    label_of,
    require_same_task,
)
from tfddpg.run.evaluate.players import PolicyPlayer
from tfddpg.run.export.names import OF_THE_TASK
from tfddpg.run.own_code import require_named_code, stored_env, take_models
from tfddpg.run.settings import report_unused_settings
from tfddpg.run.stored_task import env_for, settings_on
from tfddpg.run.trained import TrainedAgent, from_checkpoint, read_policy, statistics_for
from tfddpg.storage.checkpoint import WRAPPERS

_OF_THE_RUN = (
    *("env_kwargs", "max_episode_steps", "action_repeat", "wrappers", "shield"),
    *(
        "eval_options",
        "observation_names",
        "action_names",
        "eval_max_steps",
        "seconds_per_frame",
        "device",
    ),
)
_OF_THE_SEARCH = *IN_EVALUATIONS, *IN_EVALUATIONS.values(), "naive_depth"
_SETTABLE = *_OF_THE_RUN, *ROLES, *_OF_THE_SEARCH, "eval_deterministic"


class StoredPolicy:
    """A run's policy, with those settings changed that its weights do not depend on."""

    def __init__(
        self,
        run: str | os.PathLike[str] | TrainedAgent,
        checkpoint: str | int,
        settings: Mapping[str, Any],
        policy: str | None = None,
        models: Mapping[str, Any] | None = None,
        algorithm: Any = None,
    ) -> None:
        self._explicit, self.models = take_models(merge(settings), models)
        if isinstance(run, TrainedAgent):
            self._run, self._policy = str(run.dir), policy or run.member
            self.checkpoint, self.models = run.as_checkpoint(), run.config.models | self.models
            if run.config.shield and run.env is not None:  # the user has just named it to `train`
                self._explicit.setdefault("shield", run.config.shield)
        else:
            self._run, self._policy = os.fspath(run), policy
            self.checkpoint = read_policy(run, checkpoint, algorithm)
        self.manifest = self.checkpoint.manifest
        self.longest_episode = self.manifest.longest_episode
        self.name, self.time_step = self.manifest.algorithm, self.manifest.time_step
        self.spec = EnvSpec.from_json(self.manifest.spaces)
        settable = [n for n in _SETTABLE if n in config_class(self.manifest.algorithm).model_fields]
        for name in self._explicit.keys() - settable:
            raise InputError(
                f"This command can set {', '.join(settable)}, but not {name}."
                f"{suggestion(name, settable)} The policy keeps the settings that it was trained "
                "with."
            )

    def open(
        self, env: EnvLike | None, command: str, stack: ExitStack, **kwargs: Any
    ) -> tuple[Any, Policy]:
        """The environment, made with these further arguments, and the policy."""
        made = self.open_env(env, command, stack, **kwargs)
        changes = {n: x for n, x in self._explicit.items() if n not in (*_OF_THE_RUN, *ROLES)}
        if changes:
            report_unused_settings(self.config, self.spec, changes)
        for name, replacement in IN_EVALUATIONS.items():  # these commands do nothing but evaluate
            if name in changes and replacement in type(self.config).model_fields:
                changes.setdefault(replacement, None)
        return made, from_checkpoint(
            self.checkpoint, self.models, self.config.device, changes, policy=self._policy
        ).policy

    def open_player(
        self, env: EnvLike | None, command: str, stack: ExitStack, **kwargs: Any
    ) -> tuple[Any, Player]:
        """The same, with the wrappers' statistics frozen and the policy as a player."""
        made, policy = self.open(env, command, stack, **kwargs)
        if learnt := statistics_for(made, self.checkpoint):
            stack.enter_context(Statistics(made, frozen_too=True).frozen(learnt))
        return made, PolicyPlayer(lambda: policy, self.config.eval_mode)

    def player_beside(self, other: "StoredPolicy | Controller") -> Player:
        """The policy as a player in the environment that another has opened."""
        mine = config_class(self.name).layered(self.manifest.config).to_json()
        learnt = self.checkpoint.states.get(WRAPPERS, State()).arrays
        seen_through = any(not name.startswith(REWARD) for name in learnt)
        require_same_task(self._run, mine | {"wrapper_statistics": seen_through}, other.config)
        if not self.spec.accepts(other.spec):
            raise InputError(f"{self._run} needs {self.spec}, but this task has {other.spec}.")
        models = {role: x for role, x in other.models.items() if mine.get(role)} | self.models
        agent = from_checkpoint(self.checkpoint, models, "auto", policy=self._policy)
        return PolicyPlayer(lambda: agent.policy, agent.config.eval_mode)

    def open_env(self, env: EnvLike | None, command: str, stack: ExitStack, **kwargs: Any) -> Any:
        """The environment alone."""
        manifest, explicit = self.manifest, self._explicit
        held_out = command != "record"
        # A report has several runs and options of its own, which are not known here.
        command = f"tfddpg {command} {'...' if command == 'report' else quoted(self._run)}"
        self._task = task = Task(stored_env(manifest, command) if env is None else env, stack)
        self.source = task.source
        self.config = settings_on(task, manifest, explicit, held_out=held_out)
        require_named_code(self.config, explicit, command)
        return env_for(task, self.config, self.spec, **kwargs)

    def copies(self, count: int) -> list[Any]:
        """So many more of the environment that is open. None, if there can be only one."""
        return [self._task.make(self.config) for _ in range(0 if self.source.single else count)]


class Controller:
    """The user's function, an export or random play, where a `StoredPolicy` could be."""

    def __init__(self, source: Any, settings: Mapping[str, Any], seed: int) -> None:
        self._source, self._seed, self.name = source, seed, label_of(source)
        for name in merge(settings).keys() - (settable := _OF_THE_RUN[:-1]):
            raise InputError(
                f"With a controller, {', '.join(settable)} can be set, but not {name}."
            )
        facts = next(iter(exports_named(source).values()), {})
        stored = {name: facts[name] for name in ("action_repeat", *OF_THE_TASK) if name in facts}
        self.config = _ControllerConfig.layered(stored, settings)
        require_named_code(self.config, merge(settings), f"tfddpg eval {quoted(str(source))} ...")
        self._statistics = {n: np.array(x) for n, x in facts.get("wrapper_statistics", {}).items()}
        self.checkpoint, self.models = None, dict[str, Any]()
        self.time_step = self.longest_episode = 0

    def open_player(
        self, env: EnvLike | None, command: str, stack: ExitStack, **kwargs: Any
    ) -> tuple[Any, Player]:
        """The environment, without the normalisers that a run would absorb, and the player."""
        if env is None:
            raise InputError(
                f"To {command} {brief(self._source)}, name its environment with --env."
            )
        task = Task(env, stack)
        made = task.make(self.config, **{} if task.source.single else kwargs)
        if self._statistics:
            stack.enter_context(Statistics(made, frozen_too=True).frozen(self._statistics))
        else:
            absorb(made, [kind for kind in NORMALISERS if absorbable(made, kind)])
        self.source, self.spec = task.source, spec_of(made)
        return made, controller(self._source, self.spec, self._seed, bounded=command != "record")


class _ControllerConfig(AlgorithmConfig):
    title: ClassVar[str] = "A controller"


def who_plays(
    source: Any, checkpoint: str | int, settings: Mapping[str, Any], seed: int, **of_a_run: Any
) -> StoredPolicy | Controller:
    """A run or a trained agent, or whatever `is_controller`."""
    if is_controller(source):
        return Controller(source, settings, seed)
    if not isinstance(source, str | os.PathLike | TrainedAgent):
        raise InputError(
            f'Expected a run\'s folder, a trained agent, a function or "random", but got '
            f"{brief(source)}."
        )
    return StoredPolicy(source, checkpoint, settings, **of_a_run)

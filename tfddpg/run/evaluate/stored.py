"""A stored policy and an environment for it, as the commands that play need them."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from tfddpg.agents.settings.search import IN_EVALUATIONS
from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import ROLES
from tfddpg.core.errors import InputError, suggestion
from tfddpg.core.interfaces import Policy
from tfddpg.core.paths import quoted
from tfddpg.core.settings import merge
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.source import EnvLike
from tfddpg.envs.task import Task
from tfddpg.run.own_code import require_named_wrappers, stored_env, take_models
from tfddpg.run.settings import report_unused_settings
from tfddpg.run.stored_task import env_for, settings_on
from tfddpg.run.trained import TrainedAgent, from_checkpoint, read_policy

_OF_THE_RUN = (
    *("env_kwargs", "max_episode_steps", "action_repeat", "wrappers"),
    *("eval_max_steps", "seconds_per_frame", "device"),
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
        else:
            self._run, self._policy = os.fspath(run), policy
            self.checkpoint = read_policy(run, checkpoint, algorithm)
        self.manifest = self.checkpoint.manifest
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

    def open_env(self, env: EnvLike | None, command: str, stack: ExitStack, **kwargs: Any) -> Any:
        """The environment alone."""
        manifest, explicit = self.manifest, self._explicit
        # A report has several runs and options of its own, which are not known here.
        command = f"tfddpg {command} {'...' if command == 'report' else quoted(self._run)}"
        task = Task(stored_env(manifest, command) if env is None else env, stack)
        self.source = task.source
        self.config = settings_on(task, manifest, explicit)
        require_named_wrappers(self.config, explicit, command)
        return env_for(task, self.config, self.spec, **kwargs)

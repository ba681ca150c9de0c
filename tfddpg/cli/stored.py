"""A stored policy and an environment for it, as the commands that play need them."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError, suggestion
from tfddpg.core.interfaces import Policy
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.source import EnvSource, spec_of
from tfddpg.run.models import ROLES, take_models
from tfddpg.run.plan import require_named_wrappers, stored_env
from tfddpg.run.settings import mention_idle
from tfddpg.run.trained import from_checkpoint
from tfddpg.storage.run_folder import RunFolder

_OF_THE_RUN = (
    *("env_kwargs", "max_episode_steps", "action_repeat", "wrappers"),
    *("eval_max_steps", "seconds_per_frame", "device"),
)
_SETTABLE = *_OF_THE_RUN, *ROLES, "search", "num_simulations", "naive_depth", "eval_deterministic"


class Stored:
    """A run's policy, with those settings changed that its weights do not depend on."""

    def __init__(
        self, run: str, checkpoint: str, assignments: Sequence[str], policy: str | None = None
    ) -> None:
        self._policy = policy
        self._run = run
        self._explicit, self.models = take_models(read_assignments(assignments), None)
        self.checkpoint = RunFolder(run).read(checkpoint, ["policy"])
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
        self, env: str | None, command: str, stack: ExitStack, **kwargs: Any
    ) -> tuple[Any, Policy]:
        """The environment, made with these further arguments, and the policy."""
        manifest, explicit = self.manifest, self._explicit
        command = f"tfddpg {command} {shlex.quote(self._run)}"
        self.source = EnvSource(env or stored_env(manifest, command))
        base = {**manifest.config, "device": "auto"}
        if manifest.env_typed and self.source.reference != manifest.env:
            base["env_kwargs"] = {}  # they were another constructor's
        self.config = config = config_class(manifest.algorithm).stored(base, explicit)
        require_named_wrappers(config, explicit, command)
        made = stack.enter_context(closing(self.source.make_for(config, **kwargs)))
        if not self.spec.accepts(spec_of(made)):
            raise InputError(
                f"The policy needs {self.spec}, but {self.source.reference} has {spec_of(made)}."
            )
        if changes := {n: x for n, x in explicit.items() if n not in (*_OF_THE_RUN, *ROLES)}:
            mention_idle(config, self.spec, changes)
        return made, from_checkpoint(
            self.checkpoint, self.models, config.device, changes, policy=self._policy
        ).policy

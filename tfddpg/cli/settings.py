"""Settings on the command line: gathering them, and `tfddpg config`."""

import contextlib
import json
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from tfddpg.algorithms.registry import config_class, resolve
from tfddpg.core.arguments import ARGUMENT_SETTINGS, encode
from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError
from tfddpg.core.settings import merge
from tfddpg.envs.task import Task
from tfddpg.ports.configs.zoo.files import read_settings
from tfddpg.run import resolver
from tfddpg.run.settings import explicit_settings, without_policy_kwargs


def gather(
    file: str | None,
    assignments: Sequence[str],
    flags: Mapping[str, Any],
    algorithm: str,
    env: str | None = None,
    folder: str | None = None,
) -> dict[str, Any]:
    """The user's settings: flags and `--set` win over the file.

    Arguments are encoded, since the settings reach the runs of `--seeds` and `tune` as JSON.
    """
    given = {name: value for name, value in flags.items() if value is not None}
    assigned = read_assignments(assignments)
    for name in given.keys() & assigned.keys():
        if given[name] != assigned[name]:
            raise InputError(
                f"--{name.replace('_', '-')} {given[name]} contradicts --set "
                f"{name}={assigned[name]}. Give one of them."
            )
    filed = {} if file is None else read_settings(file, resolve(algorithm), env, folder)
    kind = config_class(resolve(algorithm))
    merged = merge(*[without_policy_kwargs(merge(x), kind) for x in (filed, assigned)], given)
    return {n: encode(x, n) if n in ARGUMENT_SETTINGS else x for n, x in merged.items()}


def show_settings(
    algorithm: str, env: str | None, file: str | None, assignments: Sequence[str]
) -> None:
    """Print the settings that `train` would use and their sources, as `--config` reads them."""
    given = gather(file, assignments, {}, algorithm, env)
    algorithm = resolve(algorithm)
    explicit = explicit_settings(algorithm, given)
    if env is None:
        config, sources, _ = resolver.layered_settings(config_class(algorithm), None, explicit)
    else:
        with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as stack:
            config, sources, _ = resolver.resolve(algorithm, Task(env, stack), explicit)
    assigned = gather(None, assignments, {}, algorithm, env)
    kind, values = type(config), config.to_json()
    where = "on a task with no preset" if env is None else f"on {json.dumps(env)}"
    print(f"# {algorithm} {where}. A setting marked [fixed] cannot change when a run resumes.")
    listed = kind.listed_settings()
    for name in [name for name in values if name in listed or name in explicit]:
        meaning = str(kind.model_fields[name].description)
        if kind.is_fixed(name):
            meaning += " [fixed]"
        source = sources[name]
        if source == resolver.USER:
            source = "--config" if file and name not in assigned else "--set"
        print(textwrap.fill(meaning, 100, initial_indent="\n# ", subsequent_indent="# "))
        print(f"{name}: {json.dumps(values[name])}  # {source}")

"""Whether a stored run is the one that a command means to resume."""

import os

from tfddpg.core.errors import InputError, notice
from tfddpg.core.paths import starting_directory
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.make_up import BOUND, arguments_of, make_up_of
from tfddpg.envs.source import EnvSource
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import RunFolder

_EMPTY = "[]", "{}"
_NEW_RUN = "Choose another --dir for a new run, or replace this one with --overwrite."
_OTHER_TASK = f"{_NEW_RUN} If the spaces are the same, --init-from carries the weights over."


def require_same(
    folder: RunFolder, what: str, stored: object, given: object, advice: str = _NEW_RUN
) -> None:
    """Refuse a folder whose run differs from this one in `what`."""
    if stored != given:
        raise InputError(
            f"{folder} holds another run: its {what} is {stored}, not {given}. {advice}"
        )


def require_same_reference(folder: RunFolder, stored: Identity, source: EnvSource) -> None:
    """Refuse another id, file name or function name."""
    if source.typed and stored.env_typed:
        require_same(folder, "environment", stored.env, source.reference, _OTHER_TASK)
        texts = (text.replace("\\", "/") for text in (source.typed, stored.env_typed))
        if len({os.path.normpath(starting_directory() / text) for text in texts}) > 1:
            notice(
                f"this run last used {stored.env_typed}, and goes on with {source.typed}. If that "
                "is another task, stop and choose another --dir."
            )


def require_same_task(
    folder: RunFolder, manifest: Identity, first: EnvInstance, maker: object
) -> None:
    """Refuse an environment with other arguments, wrappers or spaces."""
    require_same(folder, "environment", manifest.env_make_up, make_up_of(first), _OTHER_TASK)
    if manifest.first_format > 1:
        _compare_arguments(folder, manifest.env_arguments, arguments_of(first, maker))
    require_same(folder, "pair of spaces", EnvSpec.from_json(manifest.spaces), spec_of(first))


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


def collected_into(resume: Checkpoint | None) -> dict[str, str]:
    """The arguments that began empty. They are no task, but a place for the environment's notes."""
    stored = resume.manifest.env_arguments if resume else {}
    return {name: text for name, text in stored.items() if text in _EMPTY}

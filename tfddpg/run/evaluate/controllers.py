"""Players that are no run: random play, the user's function, and exports."""

import os
from typing import Any

from tfddpg.core.errors import InputError, RunError, brief
from tfddpg.core.paths import user_path
from tfddpg.core.spaces import BadValueError
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.shield import within
from tfddpg.envs.random_play import Player, random_player
from tfddpg.envs.references import load_callable
from tfddpg.run.evaluate.exports import export_player, exports_at
from tfddpg.run.evaluate.players import function_player

RANDOM = "random"


def exports_named(source: Any) -> dict[Any, dict[str, Any]]:
    """As `exports_at`, for anything that names a player."""
    return exports_at(user_path(source)) if isinstance(source, str | os.PathLike) else {}


def is_controller(source: Any) -> bool:
    """Whether it is a function, its name as `file.py:function`, an export's path, or "random"."""
    is_text = isinstance(source, str) and not user_path(source).is_dir()
    is_name = is_text and ":" in source and source.rpartition(":")[2].isidentifier()
    return (
        callable(source) or is_name or (is_text and source == RANDOM) or bool(exports_named(source))
    )


def label_of(source: Any) -> str:
    """A short name for any player."""
    return os.path.basename(str(getattr(source, "__name__", getattr(source, "dir", source))))


def controller(source: Any, spec: EnvSpec, seed: int, *, bounded: bool = True) -> Player:
    """A function takes an observation, and in a team the agent's name too.

    Args:
        bounded: Whether an action beyond the bounds is refused. If not, the caller clips it.
    """
    if not is_controller(source):
        raise InputError(
            f"Expected a controller as file.py:function, an export or {RANDOM}, but got "
            f"{brief(source)}. To compare with another run, export it, or use eval --baseline."
        )
    if exports := exports_named(source):
        return export_player(exports, spec)
    if source == RANDOM:
        return random_player(spec, seed)
    act = source if callable(source) else load_callable(source)
    spaces = {
        x: g.as_seen_by(place).action for g in spec.groups for place, x in enumerate(g.players)
    }

    def checked(seen: Any, agent: str) -> Any:
        action = act(seen, agent) if spec.team else act(seen)
        try:
            if bounded:
                within(spaces[agent], action, "action")
        except BadValueError as error:
            raise RunError(f"the controller gave bad data: {error}") from None
        return action

    return function_player(spec, checked, "the controller")

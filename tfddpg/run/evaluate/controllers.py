"""Players that are no run: random play, the user's function, and exports."""

import os
from collections.abc import Mapping
from typing import Any

from tfddpg.core.errors import InputError, RunError, brief, notice
from tfddpg.core.paths import shown, user_path
from tfddpg.core.run_settings import TaskSettings
from tfddpg.core.spaces import BadValueError
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.shield import within
from tfddpg.envs.random_play import Player, random_player
from tfddpg.envs.references import as_callable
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


def require_same_task(name: object, needs: Mapping[str, Any], config: TaskSettings) -> None:
    """Refuse a baseline that `needs` another task than the one that it is to play."""
    has = config.to_json()
    for setting, usual in {
        "action_repeat": 1,
        "wrappers": [],
        "atari_preprocessing": False,
    }.items():
        if needs.get(setting, usual) != has[setting]:
            raise InputError(
                f"A baseline plays in the same environment, with {setting}={has[setting]}, but "
                f"{name} needs {needs.get(setting, usual)}. Evaluate the two apart, with one "
                "--seed."
            )
    if needs.get("wrapper_statistics"):
        raise InputError(
            f"{name} needs the statistics of its own wrappers, so it cannot play in another's "
            "environment. Evaluate the two apart, with one --seed."
        )
    if needs.get("shield") and not config.shield:
        notice(f"{name} was trained behind a shield, and plays here without one.")


def baseline_controller(source: Any, spec: EnvSpec, config: TaskSettings, seed: int) -> Player:
    """One that plays in the environment of a run with these settings."""
    for path, facts in list(exports_named(source).items())[:1]:
        require_same_task(shown(path), facts, config)
    return controller(source, spec, seed)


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
    act = as_callable(source)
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

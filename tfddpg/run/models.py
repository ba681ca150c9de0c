"""A user's own Keras models. They are code, so they are run only when the user names them."""

from collections.abc import Mapping
from typing import Any

from tfddpg.core.config import NetworkSettings
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.envs.references import load_callable

#: The settings that can name a model.
ROLES = "encoder", "representation", "dynamics", "prediction"
OBJECT = "(object)"


def take_models(
    explicit: Mapping[str, Any], given: Mapping[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The user's settings with each model as text, and the models by role."""
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f'models should be a dict such as {{"encoder": ...}}: got {brief(given)}.')
    for role in (given or {}).keys() - ROLES:
        raise InputError(
            f"models takes {', '.join(ROLES)}, but not {brief(role)}.{suggestion(str(role), ROLES)}"
        )
    named = {role: explicit.get(role) for role in ROLES} | dict(given or {})
    models = {role: m for role, m in named.items() if callable(m) or m not in (None, OBJECT)}
    settings = {role: m if isinstance(m, str) else OBJECT for role, m in models.items()}
    loaded = {role: load_callable(m) if isinstance(m, str) else m for role, m in models.items()}
    return {**explicit, **settings}, loaded


def attach(config: NetworkSettings, models: Mapping[str, Any]) -> None:
    """Give a config the models that it needs, and no others."""
    for role in ROLES:
        stored = getattr(config, role, None)
        if stored and role not in models:
            typed = "FILE.py:FUNCTION" if stored == OBJECT else stored
            raise InputError(
                f"This run's {role} is your own code, which tfddpg runs only when you name it. "
                f'Pass it again: --set {role}={typed}, or in Python models={{"{role}": ...}}.'
            )
        if not stored and role in models:
            raise InputError(f"This run has no {role} of your own, and cannot take one.")
    config.models.update(models)

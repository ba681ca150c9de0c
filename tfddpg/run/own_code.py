"""A user's own code: models, environments and wrappers. It runs only when the user names it."""

import json
import os
from collections.abc import Mapping
from typing import Any

from tfddpg.agents.settings import actor_critic
from tfddpg.algorithms.registry import load_default_models, make_agent
from tfddpg.core.config import (
    MUZERO_ROLES,
    OBJECT,
    ROLES,
    AlgorithmConfig,
    NetworkSettings,
    RunSettings,
)
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.interfaces import Agent
from tfddpg.core.paths import quoted
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import NoEnvironment
from tfddpg.envs.adapters.wrappers import users_own
from tfddpg.envs.providers import require_provider
from tfddpg.envs.references import load_callable
from tfddpg.envs.source import is_registered
from tfddpg.storage.manifest import Identity


def _by_role(given: Mapping[str, Any]) -> dict[str, Any]:
    """With `actor` and `critic` worked out: each is a torso, or a dict by part."""
    roles: dict[str, Any] = {}
    for name, value in given.items():
        named = {name: value}
        if name in actor_critic.NETWORKS:
            parts = value if isinstance(value, Mapping) else {"torso": value}
            named = {f"{name}_{part}": model for part, model in parts.items()}
        for role in named.keys() & roles.keys():
            raise InputError(f"models gives {role} twice. Leave one of them out.")
        roles |= named
    for role in roles.keys() - ROLES:
        known = [*actor_critic.NETWORKS, *ROLES]
        raise InputError(
            f"models takes {', '.join(known)}, but not {brief(role)}.{suggestion(str(role), known)}"
            " The --set of export takes only those too."
        )
    return roles


def with_slashes(named: Any) -> Any:
    """References to files with / for Windows' \\, so that what a run stores suits every system."""
    if os.sep == "/":
        return named
    if isinstance(named, list | tuple):
        return [with_slashes(each) for each in named]
    if isinstance(named, Mapping):  # wrappers with their arguments, which stay as they are
        return {with_slashes(name): arguments for name, arguments in named.items()}
    return named.replace(os.sep, "/") if isinstance(named, str) else named


def take_models(
    explicit: Mapping[str, Any], given: Mapping[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The user's settings with each model as text, and the models by role."""
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f'models should be a dict such as {{"encoder": ...}}: got {brief(given)}.')
    named = {role: explicit.get(role) for role in ROLES} | _by_role(given or {})
    models = {role: m for role, m in named.items() if callable(m) or m not in (None, OBJECT)}
    settings = {role: m if isinstance(m, str) else OBJECT for role, m in models.items()}
    loaded = {role: load_callable(m) if isinstance(m, str) else m for role, m in models.items()}
    return {**explicit, **settings}, loaded


def attach(config: NetworkSettings, models: Mapping[str, Any], *, to_act: bool = False) -> None:
    """Give a config the models that it needs, or that it needs `to_act`, and no others."""
    for role in models:
        if not config.names_model(role):
            raise InputError(f"This run has no {role} of your own, and cannot take one.")
    config.models.update(models)
    load_default_models(config)
    for role in _needed_to_act(config) if to_act else filter(config.names_model, ROLES):
        config.own_model(role)


def _needed_to_act(config: NetworkSettings) -> list[str]:
    """The other models matter only to learning, or to values."""
    roles = config.encoder_role("actor"), "actor_torso", "actor_head", *MUZERO_ROLES
    return [role for role in roles if role and config.names_model(role)]


def portable_models(config: NetworkSettings) -> dict[str, Any]:
    """The models for a worker's policy. One that was named goes as text, which the worker loads."""
    models = {role: model for role, model in config.models.items() if role != "auxiliary"}
    return {r: x if getattr(config, r) == OBJECT else getattr(config, r) for r, x in models.items()}


def stored_env(identity: Identity, command: str) -> str:
    """A run's environment, if making it runs no code that the stored file names."""
    if identity.env == NoEnvironment.__name__:
        raise InputError(
            f"This run learnt from a log alone. Name an environment: {command} --env ID"
        )
    if identity.env_typed and is_registered(identity.env):
        return identity.env
    if identity.env_typed:
        require_provider(identity.env)
    hint = quoted(identity.env_typed) if identity.env_typed else "FILE.py:CALLABLE"
    raise InputError(
        f"This run's environment ({identity.env}) is your own code, which tfddpg runs only when "
        f"you name it. Pass it again: {command} --env {hint}"
    )


def not_named(setting: str, stored: Any, command: str) -> InputError:
    """The error for a function that a run needs, and that the user has not named again."""
    typed = quoted(f"{setting}={'FILE.py:FUNCTION' if stored == OBJECT else stored}")
    return InputError(
        f"This run's {setting} is your own code, which tfddpg runs only when you name it. Pass it "
        f"again: {command} --set {typed}"
    )


def require_named_code(config: RunSettings, explicit: Mapping[str, Any], command: str) -> None:
    """Refuse to make wrappers or a shield whose code only the stored file names."""
    if config.shield and ("shield" not in explicit or config.shield == OBJECT):
        raise not_named("shield", config.shield, command)
    if "wrappers" not in explicit and (names := users_own(config.wrappers)):
        typed = quoted(f"wrappers={json.dumps(config.wrappers)}")
        raise InputError(
            f"This run's wrapper {names[0]} is your own code, which tfddpg runs only when you "
            f"name it. Pass it again: {command} --set {typed}"
        )


def checked_agent(algorithm: str, spec: EnvSpec, config: AlgorithmConfig) -> Agent:
    """A new agent. A model of the user's that it cannot compile, or does not use, is refused."""
    from tfddpg.nn.keras_models import checking_models  # TensorFlow loads only now

    with checking_models() as used:
        agent = make_agent(algorithm, spec, config)
    for role in config.models.keys() - used:
        raise InputError(f"{config.title} has no use for the {role} of your own. Leave it out.")
    return agent

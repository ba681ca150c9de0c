"""The form of the `wrappers` setting, which is that of RL Zoo's `env_wrapper`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from tfddpg.core.arguments import Arguments, encode

#: A name, or {name: {argument: value}} with the values encoded as JSON.
Wrapper = str | dict[str, dict[str, Any]]
_FORM = (
    "input should be a list of names, each alone or with its arguments, as in [ClipAction, "
    "{ClipReward: {max_reward: 1}}] (apply a class inside a function that makes the environment)"
)


def _entries(value: Any) -> list[Wrapper]:
    if isinstance(value, str):
        value = [name for name in value.split(",") if name.strip()]
    found: list[Wrapper] = []
    for item in value if isinstance(value, list | tuple) else [] if value is None else [value]:
        for name, arguments in item.items() if isinstance(item, Mapping) else [(item, None)]:
            if not isinstance(name, str) or not isinstance(arguments, Mapping | None):
                raise ValueError(_FORM)
            name = name.strip()
            found.append({name: encode(Arguments.of(arguments, name))} if arguments else name)
    return found


Wrappers = Annotated[tuple[Wrapper, ...], BeforeValidator(_entries)]


def name_and_arguments(wrapper: Wrapper) -> tuple[str, dict[str, Any]]:
    """The two parts of an entry. The arguments are a new copy, of the types that were given."""
    name, arguments = (wrapper, {}) if isinstance(wrapper, str) else next(iter(wrapper.items()))
    return name, Arguments.of(arguments, name)

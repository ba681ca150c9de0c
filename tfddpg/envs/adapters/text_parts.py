"""Text in observations, such as MiniGrid's mission. The networks do not see it."""

from typing import Any

from gymnasium import spaces

from tfddpg.core.spaces import Space
from tfddpg.envs.adapters.gym_spaces import from_gymnasium


def text_keys(space: Any) -> list[str]:
    """The entries of a Dict that hold text, provided that it has others too."""
    parts = space.spaces if isinstance(space, spaces.Dict) else {}
    keys = [k for k, x in parts.items() if x.dtype is not None and x.dtype.kind in "US"]
    return keys if len(keys) < len(parts) else []


def observation_space(space: Any, what: str) -> Space:
    """Describe an observation space without its text."""
    if keys := text_keys(space):
        space = spaces.Dict([(key, part) for key, part in space.items() if key not in keys])
    return from_gymnasium(space, what)

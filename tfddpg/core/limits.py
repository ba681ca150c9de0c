"""The largest sizes that a new run takes. docs/limits.md lists them.

They are no bounds on the settings themselves, so a stored run that is past one still opens.
"""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tfddpg.core.arguments import ARGUMENT_SETTINGS
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError
from tfddpg.core.spaces import Space
from tfddpg.core.spec import EnvSpec

MAX_EPISODES = 100_000
MAX_AGENTS = 10_000
MAX_LAYERS = 128
MAX_WIDTH = 65_536
MAX_SIDE = 4_096
MAX_ROLLOUT = 2**26
MAX_ARGUMENT_BYTES = 4_000_000
#: By setting, the largest number that it may hold.
LARGEST = {
    "num_envs": 2**17,
    "subprocesses": 1_024,
    "workers": 4_096,
    "eval_num_envs": 4_096,
    "eval_episodes": MAX_EPISODES,
    **dict.fromkeys(["resize", "max_image_side", "conv_layers"], MAX_SIDE),
    **dict.fromkeys(["net_arch", "critic_net_arch", "features_dim"], MAX_WIDTH),
}
_LAYERS = ("net_arch", "critic_net_arch", "conv_layers")


class SpaceSize(NamedTuple):
    """How large a space is. `options` are those of all its discrete values together."""

    depth: int
    parts: int
    values: int
    options: int


MAX_SPACE = SpaceSize(depth=32, parts=4_096, values=2**26, options=2**22)
_UNITS = "levels of nesting", "parts", "values", "discrete options"
_REMEDIES = (
    "Put its parts side by side in one Dict",
    "Join parts into a few Boxes",
    "Give less of it, or smaller images",
    "Split it into several choices with MultiDiscrete, or give a quantity as a Box",
)


def require_space_within(size: SpaceSize, what: str, most: SpaceSize = MAX_SPACE) -> None:
    """Raise `InputError` if a space is larger than `most`, which is at least the stated limit."""
    for has, bar, limit, unit, remedy in zip(size, most, MAX_SPACE, _UNITS, _REMEDIES, strict=True):
        if has > bar:
            raise InputError(
                f"A space may have {limit:,} {unit}, but {what} has {has:,}"
                f"{' or more' * (most != MAX_SPACE and unit in _UNITS[:2])}. {remedy}."
            )


def _depth(space: Space) -> int:
    return 1 + max(map(_depth, space.parts.values())) if space.parts else 0


def _size_of(space: Space) -> SpaceSize:
    leaves = space.leaves.values()
    options = sum(int((x.high - x.low + 1).sum()) for x in leaves if x.kind != "Box")
    return SpaceSize(_depth(space), len(leaves), sum(x.size for x in leaves), options)


def require_spaces_within_limits(spec: EnvSpec, env_name: str) -> None:
    """Raise `InputError` if an environment has too many agents, or too large a space."""
    if len(spec.players) > MAX_AGENTS:
        raise InputError(
            f"An environment may have {MAX_AGENTS:,} agents, but {env_name} has "
            f"{len(spec.players):,}. Make it with fewer."
        )
    for group in spec.groups:
        for kind, space in ("observation", group.observation), ("action", group.action):
            require_space_within(_size_of(space), f"the {kind} space of {env_name}")


def _numbers(value: object) -> Iterator[int]:
    if isinstance(value, tuple):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, int):
        yield value


def require_within_limits(config: AlgorithmConfig, names: Collection[str] | None = None) -> None:
    """Raise `InputError` if a setting, or one of those with these `names`, is past its limit."""
    names = type(config).model_fields if names is None else names
    for name, limit in LARGEST.items():
        if name in names and (most := max(_numbers(getattr(config, name)), default=0)) > limit:
            raise InputError(f"{name} is limited to {limit:,}, but got {most:,}. Lower {name}.")
    for name in _LAYERS:
        if name in names and (count := len(getattr(config, name) or ())) > MAX_LAYERS:
            raise InputError(f"{name} is limited to {MAX_LAYERS} layers, but has {count:,}.")
    length = config.rollout_setting
    if length in names and (steps := getattr(config, length, 1) * config.num_envs) > MAX_ROLLOUT:
        raise InputError(
            f"{length} x num_envs is limited to {MAX_ROLLOUT:,} steps, but is {steps:,}. Lower one "
            "of them."
        )
    for name in set(ARGUMENT_SETTINGS).intersection(names):
        if len(json.dumps(config.model_dump(mode="json", include={name}))) > MAX_ARGUMENT_BYTES:
            raise InputError(
                f"{name} is stored in every checkpoint, so it is limited to "
                f"{MAX_ARGUMENT_BYTES // 10**6} MB. Pass the path of a file that holds the data."
            )

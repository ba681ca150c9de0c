"""Noticing what looks like an action mask, where none is found in the usual places."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tfddpg.core.masks import MASK_KEY
from tfddpg.core.spaces import Space
from tfddpg.envs.adapters.hidden_masks import shows_a_mask
from tfddpg.envs.adapters.layers import wrappers_of
from tfddpg.envs.adapters.repeat import mask_method
from tfddpg.envs.adapters.team import Team

#: Other libraries' names for one, as a key and as a member of the environment.
_KEYS = {
    *(MASK_KEY, "action_masks", "mask", "masks", "legal_actions", "legal_moves"),
    *("legal_action_mask", "avail_actions", "available_actions", "valid_actions"),
    "valid_action_mask",
}
_MEMBERS = MASK_KEY, "action_masks", "valid_action_mask", "get_action_mask"


def likely_masks(env: Any, observations: Space, infos: Iterable[Any]) -> Iterator[str]:
    """Where one may be, given the `infos` of a step. Nowhere, if it has one in a usual place."""
    infos = [info for info in infos if isinstance(info, Mapping)]
    if isinstance(env, Team):
        infos = [own for info in infos for own in info.values() if isinstance(own, Mapping)]
    elif mask_method(env):
        return
    if MASK_KEY in observations.leaves or any(MASK_KEY in info for info in infos):
        return
    yield from (f"observation.{x}" for x in observations.leaves if x.rpartition(".")[2] in _KEYS)
    yield from (f"info[{key!r}]" for info in infos for key in info if key in _KEYS)
    yield from (f"its member {name}" for name in _MEMBERS if hasattr(env.unwrapped, name))
    for layer in wrappers_of(env):
        if shows_a_mask(
            getattr(layer.env, "single_observation_space", layer.env.observation_space)
        ):
            yield f"the {MASK_KEY} beneath {type(layer).__name__}"
    inner = getattr(env.unwrapped, "observation_space", None) if isinstance(env, Team) else None
    for agent in env.agents.values() if callable(inner) else ():
        if (
            inner
            and shows_a_mask(inner(agent))
            and not shows_a_mask(env.env.observation_space(agent))
        ):
            yield f"the {MASK_KEY} beneath its wrappers"

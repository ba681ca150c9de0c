"""Whether a log's episodes fit the spaces."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.dataset import Dataset, LoggedEpisode
from tfddpg.core.errors import InputError
from tfddpg.core.masks import MASK_KEY, Masks
from tfddpg.core.spaces import FLOAT32_MAX, Arrays, BadValueError, Space, field_name
from tfddpg.core.spec import EnvSpec, Group

#: An action may pass a bound by this share of the range, since a saved table is often rounded.
_ROUNDING = 1e-3


class RawEpisode(NamedTuple):
    """An episode as a reader found it. `place(step)` says where in the log a step is."""

    episode: LoggedEpisode
    place: Callable[[int], str]


def _leaf(values: Any, leaf: Space, rows: int, what: str, raw: RawEpisode) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "fiub" or array.shape != (rows, *leaf.shape):
        raise BadValueError(
            f"from {raw.place(0)}, {what} should be numbers shaped {(rows, *leaf.shape)}, but is "
            f"{array.dtype} shaped {array.shape}"
        )
    if array.dtype == "uint8" and leaf.dtype == "uint8" and what.startswith("observation"):
        return array
    fits, needed = np.abs(array.astype(float)) <= FLOAT32_MAX, "be finite"
    if fits.all() and (leaf.kind != "Box" or what.startswith("action")):
        slack = _ROUNDING * (leaf.high - leaf.low) if leaf.kind == "Box" else 0
        slack = np.where(np.isfinite(slack), slack, 0)
        fits, needed = (array >= leaf.low - slack) & (array <= leaf.high + slack), f"lie in {leaf}"
    if fits.all() and not leaf.dtype.startswith("float"):
        with np.errstate(invalid="ignore"):
            fits, needed = array.astype(leaf.dtype) == array, f"be a whole number ({leaf.dtype})"
    if not fits.all():
        at = tuple(np.argwhere(~fits)[0])
        raise BadValueError(f"in {raw.place(at[0])}, {what} should {needed}, but holds {array[at]}")
    inside = np.clip(array, leaf.low, leaf.high) if what.startswith("action") else array
    return inside.astype(leaf.dtype)


def _leaves(values: Arrays, space: Space, rows: int, what: str, raw: RawEpisode) -> Arrays:
    leaves = space.leaves.items()
    return {n: _leaf(values[n], leaf, rows, field_name(what, n), raw) for n, leaf in leaves}


def _checked(raw: RawEpisode, group: Group) -> LoggedEpisode:
    """The episode in the spaces' dtypes."""
    episode, masks, steps = raw.episode, Masks(group.action), len(raw.episode.reward)
    observation = _leaves(episode.observation, group.observation, steps + 1, "observation", raw)
    action = _leaves(episode.action, group.action, steps, "action", raw)
    reward = _leaf(episode.reward, Space("Box"), steps, "reward", raw)
    given = observation.get(MASK_KEY, episode.legal)
    legal = masks.read(given, (steps + 1,)) if masks.size and given is not None else None
    if legal is not None:
        legal[~legal.any(axis=1)] = True  # as it may be after the last step
        if group.action.kind == "Discrete":
            allowed = legal[np.arange(steps), action[""] - int(group.action.low)]
            for step in np.flatnonzero(~allowed)[:1].tolist():
                raise BadValueError(
                    f"in {raw.place(step)}, the action is one that its mask forbids"
                )
    return LoggedEpisode(observation, action, reward, episode.terminated, legal)


def _require_near_bounds(episode: LoggedEpisode, space: Space, raw: RawEpisode) -> None:
    """An observation may pass its bounds by their range, since many environments do that."""
    for name, leaf in space.leaves.items():
        if leaf.dtype.startswith("float"):
            values, width = episode.observation[name], leaf.high - leaf.low
            for at in np.argwhere((values < leaf.low - width) | (values > leaf.high + width))[:1]:
                raise BadValueError(
                    f"in {raw.place(at[0])}, {field_name('observation', name)} holds "
                    f"{values[tuple(at)]:g}, which is far beyond its bounds in {leaf}"
                )


def checked(
    name: str, spec: EnvSpec, read: Callable[[], Iterable[RawEpisode]], own_spaces: bool = False
) -> Dataset:
    """Go through a whole log, an episode at a time, and refuse it unless all of it fits.

    If the spaces are the log's own, its observations are taken whatever their bounds say.
    """

    def episodes() -> Iterator[LoggedEpisode]:
        try:
            for raw in (raw for raw in read() if len(raw.episode.reward)):
                episode = _checked(raw, spec.solo)
                if not own_spaces:
                    _require_near_bounds(episode, spec.solo.observation, raw)
                yield episode
        except BadValueError as error:
            raise InputError(
                f"The log {name} does not fit: {error}. Correct or delete that step, give the log "
                "the environment's units, or name the environment that it came from."
            ) from None

    steps = sum(len(episode.reward) for episode in episodes())
    if not steps:
        raise InputError(
            f"The log {name} has no step to learn from. A step needs the observation that follows "
            "it, unless it is terminated."
        )
    return Dataset(spec, steps, episodes)

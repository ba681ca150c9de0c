"""Minari datasets: reading one, and writing one."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.core.dataset import Dataset, LoggedEpisode
from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.masks import MASK_KEY
from tfddpg.core.paths import shown
from tfddpg.core.spaces import Arrays, BadValueError, Space
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_spaces import (
    from_gymnasium,
    observation_space,
    text_keys,
    to_gymnasium,
)
from tfddpg.envs.references import require_installed
from tfddpg.run.datasets.checking import RawEpisode, checked
from tfddpg.storage.files import aside

METADATA, DATA = "metadata.json", "data"
_SLASH, _REPEAT = "%2F", "action_repeat"
#: What Minari and h5py raise for a file that is not what its metadata says.
_DAMAGED = OSError, ValueError, LookupError, TypeError, AssertionError, NotImplementedError


def require_minari() -> None:
    """Raise `InputError` with the command that installs it, if it is missing."""
    require_installed("A Minari dataset", "minari", "h5py", "PIL")


def open_folder(folder: Path) -> Any:
    """Minari's storage in a dataset's folder, or in the `data` folder inside one."""
    require_minari()
    from minari.dataset.minari_storage import MinariStorage

    data = folder / DATA if (folder / DATA / METADATA).is_file() else folder
    try:
        # Without its spaces, Minari would make the environment that the file names.
        if {"observation_space", "action_space"} - MinariStorage.read_raw_metadata(data).keys():
            raise ValueError("its metadata lacks the spaces")
        return MinariStorage.read(data)
    except ImportError as error:
        raise InputError(f"Cannot read the dataset {shown(folder)}: {error}") from None
    except _DAMAGED as error:
        raise InputError(
            f"{shown(folder)} should be a Minari dataset, with {DATA}/{METADATA} inside, but "
            f"cannot be read as one: {brief(error, 200)}. `tfddpg record` writes one."
        ) from None


def _by_name(space: Space) -> Space:
    """Files need not keep the order of a Dict's keys."""
    return Space("Dict", parts=dict(sorted(space.leaves.items())))


def _place(number: int, start: int, step: int) -> str:
    return f"step {start + step} of episode {number}"


def _renamed(space: Space, rename: Callable[[Any], str]) -> Space:
    """The same with other keys in each Dict."""
    keys = [rename(key) if space.kind == "Dict" else key for key in space.parts]
    parts = [_renamed(part, rename) for part in space.parts.values()]
    return replace(space, parts=dict(zip(keys, parts, strict=True)))


def _for_hdf5(space: Space) -> Space:
    """It takes a slash for a subgroup, and only text for a name."""
    return _renamed(space, lambda key: str(key).replace("/", _SLASH))


def _leaves(stored: Space, values: Any, what: str) -> Arrays:
    return {name.replace(_SLASH, "/"): x for name, x in stored.split(values, what).items()}


def _stretches(episode: LoggedEpisode, stored: Any) -> Iterator[RawEpisode]:
    """An episode is cut after each step that is flagged as an end."""
    ended = np.asarray(stored["terminations"], bool).ravel()
    inner = np.flatnonzero((ended | np.asarray(stored["truncations"], bool).ravel())[:-1]) + 1
    if not len(inner):
        yield RawEpisode(episode, partial(_place, stored["id"], 0))
        return
    for start, stop in pairwise([0, *inner.tolist(), len(ended)]):
        part = LoggedEpisode(
            {name: x[start : stop + 1] for name, x in episode.observation.items()},
            {name: x[start:stop] for name, x in episode.action.items()},
            episode.reward[start:stop],
            bool(ended[stop - 1]),
            None if episode.legal is None else episode.legal[start : stop + 1],
        )
        yield RawEpisode(part, partial(_place, stored["id"], start))


def read_minari(name: str, storage: Any, which: Any, spec: EnvSpec | None, repeat: int) -> Dataset:
    """The episodes with these numbers, or with None all, in the spaces of `spec` or their own."""
    if (held := storage.metadata.get(_REPEAT, repeat)) != repeat:
        raise InputError(
            f"Each step of the log {name} holds its action for {held} of the task's, but this run "
            f"has action_repeat={repeat}. Set action_repeat={held}, or record the log again."
        )
    if keys := text_keys(storage.observation_space):
        notice(f"the log's text ({', '.join(keys)}) is left out: networks cannot read it.")
    observations = observation_space(storage.observation_space, f"the observation space of {name}")
    actions = from_gymnasium(storage.action_space, f"the action space of {name}")
    seen, taken = (
        _renamed(x, lambda key: key.replace(_SLASH, "/")) for x in (observations, actions)
    )
    own = EnvSpec.single(seen, taken)
    spec = spec or own
    fits = _by_name(spec.solo.observation).accepts(_by_name(seen))
    fits &= _by_name(spec.solo.action).accepts(_by_name(taken))
    if not fits or not spec.solo.action.has_bounds_of(taken):
        raise InputError(
            f"The log {name} has {own}, but the environment has {spec}. Name the environment that "
            "it came from."
        )

    def episodes() -> Iterator[RawEpisode]:
        try:
            numbers = range(storage.total_episodes) if which is None else which
            for stored in storage.get_episodes(numbers):
                episode = LoggedEpisode(
                    _leaves(observations, stored["observations"], "observation"),
                    _leaves(actions, stored["actions"], "action"),
                    stored["rewards"],
                    bool(np.any(stored["terminations"][-1:])),
                    (stored.get("infos") or {}).get(MASK_KEY),
                )
                yield from _stretches(episode, stored)
        except _DAMAGED as error:
            raise BadValueError(f"its episodes cannot be read: {brief(error, 200)}") from None

    return checked(name, spec, episodes, spec is own)


def write_minari(
    folder: Path,
    spec: EnvSpec,
    episodes: Iterable[LoggedEpisode],
    source: str,
    env_spec: Any,
    repeat: int,
) -> None:
    """A new dataset, which gets its name only once it is whole. Images are kept without loss."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    seen, taken = _for_hdf5(spec.solo.observation), _for_hdf5(spec.solo.action)

    def nested(space: Space, leaves: Arrays) -> Any:
        return space.join({name.replace("/", _SLASH): x for name, x in leaves.items()})

    def buffer(episode: LoggedEpisode) -> Any:
        last = np.arange(len(episode.reward)) == len(episode.reward) - 1
        return EpisodeBuffer(
            observations=nested(seen, episode.observation),
            actions=nested(taken, episode.action),
            rewards=episode.reward,
            terminations=last & episode.terminated,
            truncations=last & (not episode.terminated),
            infos={} if episode.legal is None else {MASK_KEY: episode.legal},
        )

    name, unfinished = re.sub(r"[^\w-]", "-", folder.name, flags=re.ASCII), aside(folder)
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    try:
        spaces = to_gymnasium(seen), to_gymnasium(taken)
        storage = MinariStorage.new(unfinished / DATA, *spaces, env_spec, jpeg_encoding=False)
        storage.update_metadata(
            {
                "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
                "minari_version": minari.__version__,
                "algorithm_name": source,
                _REPEAT: repeat,
            }
        )
        storage.update_episodes(map(buffer, episodes))
        unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)

"""`tfddpg.record`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.config import RunSettings
from tfddpg.core.dataset import LoggedEpisode
from tfddpg.core.errors import InputError, brief, require_ending, require_new, require_whole
from tfddpg.core.limits import MAX_EPISODES
from tfddpg.core.paths import from_here, user_path
from tfddpg.core.records import Actions, GroupObservation, Step, select
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO, EnvSpec
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.random_play import Player, Turn, random_player
from tfddpg.envs.source import EnvLike
from tfddpg.ops.actions import BoxActions
from tfddpg.run.datasets.minari_log import require_minari, write_minari
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.stored import who_plays
from tfddpg.run.trained import TrainedAgent


class Recording(NamedTuple):
    """The return and the length of each episode that was recorded."""

    returns: list[float]
    lengths: list[int]


def with_noise(player: Player, spec: EnvSpec, noise: float, seed: int) -> Player:
    """Gaussian noise on Boxes scaled to [-1, 1], and with the same number as chance, any choice.

    Even with no noise, actions are brought within their bounds.
    """
    boxes, anything = BoxActions(spec.solo.action), random_player(spec, seed)

    def play(turn: Turn) -> Actions:
        leaves = player(turn)[SOLO]
        rngs = [generator(seed, "record", episode, turn.tick) for episode in turn.episodes]
        at_random = np.array([rng.random() < noise for rng in rngs])
        chosen = select(at_random, anything(turn)[SOLO], leaves) if at_random.any() else leaves
        if boxes.size:
            units = boxes.flatten(leaves)[:, 0]
            if noise:
                drawn = np.array([rng.normal(0, noise, boxes.size) for rng in rngs])
                units = boxes.to_units(boxes.from_units(units) + drawn)
            chosen = chosen | boxes.cut(units.clip(boxes.low, boxes.high))
        return {SOLO: chosen}

    return play


class EpisodeWatcher:
    """Keeps a batch of a single agent's episodes as they are played."""

    draws = False

    def begun(self) -> None:
        """Forget the last batch."""
        self._views: list[GroupObservation] = []
        self._steps: list[tuple[Arrays, np.ndarray, np.ndarray]] = []

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Note a step."""
        if not self._views:
            self._views.append(turn.observations.views[SOLO])
        self._views.append(step.final.views[SOLO])
        self._steps.append((actions[SOLO], step.reward[SOLO], step.terminated))

    def episode(self, row: int, length: int) -> LoggedEpisode:
        """That of one environment."""
        views = self._views[: length + 1]
        actions, rewards, terminated = zip(*self._steps[:length], strict=True)
        seen, taken = (
            {name: np.array([each[name][row, 0] for each in rows]) for name in rows[0]}
            for rows in ([view.observation for view in views], actions)
        )
        legal = None
        if masks := [view.legal for view in views if view.legal is not None]:
            anything = np.ones_like(masks[0])
            legal = np.array([anything if x.legal is None else x.legal for x in views])[:, row, 0]
        paid = np.array(rewards, float)[:, row, 0]
        return LoggedEpisode(seen, taken, paid, bool(terminated[-1][row]), legal)


def played(
    env: Any, player: Player, episodes: int, seed: int, settings: RunSettings, longest: int = 0
) -> Iterator[tuple[LoggedEpisode, float]]:
    """The episodes that `evaluate` plays for this seed, each with the task's own return.

    Rewards are those that any `wrappers` give, as the observations are.
    """
    watcher = EpisodeWatcher()
    evaluator = Evaluator(
        [env],
        episodes,
        seed,
        settings.eval_max_steps,
        "test",
        watchers=[watcher],
        wrapped_rewards=bool(settings.wrappers) or not settings.atari_preprocessing,
        seeding=settings.env_seeding,
    )
    evaluator.allow(longest)
    for (returns, _, lengths, _), _ in evaluator.batches(player):
        for row, length in enumerate(lengths):
            yield watcher.episode(row, length), returns[row].item()


def _recipe(env: Any) -> Any:
    """Gymnasium's spec of the environment, if that is plain text from which it can be made."""
    with contextlib.suppress(ValueError, TypeError):
        if env.spec and not env.spec.additional_wrappers and env.spec.to_json():
            return env.spec
    return None


@from_here()
def record(
    source: str | os.PathLike[str] | TrainedAgent | Callable[[Any], Any],
    out: str | os.PathLike[str],
    env: EnvLike | None = None,
    *,
    episodes: int = 100,
    seed: int = 0,
    noise: float = 0.0,
    checkpoint: str | int = "last",
    config: Mapping[str, Any] | None = None,
    models: Mapping[str, Any] | None = None,
    algorithm: Any = None,
) -> Recording:
    """Play episodes, and write them as a Minari dataset.

    Args:
        source: A run's folder or a trained agent; a function from an observation to an action, or
            its name as `file.py:function`; or "random".
        out: A new folder.
        env: As for `train`. For a run it is by default the run's own, if that is an id.
        seed: Decides the episodes and the noise.
        noise: The standard deviation of noise on continuous actions scaled to [-1, 1], and the
            chance that discrete ones are random.
        checkpoint, config, models, algorithm: As for `evaluate`.
    """
    require_whole("episodes", episodes, 1, MAX_EPISODES)
    require_whole("seed", seed, 0)
    if isinstance(noise, bool) or not isinstance(noise, Real) or not 0 <= float(noise) <= 1:
        raise InputError(f"noise should be a number from 0 to 1, but is {brief(noise)}.")
    require_new(folder := user_path(out))
    require_minari()
    require_ending(folder, "the folder of a Minari dataset")
    subject = who_plays(source, checkpoint, config or {}, seed, models=models, algorithm=algorithm)
    with contextlib.ExitStack() as stack:
        made, player = subject.open_player(env, "record", stack)
        settings = subject.config
        if (spec := spec_of(made)).team:
            raise InputError("A Minari dataset is one agent's, but this task has several.")
        result, player = Recording([], []), with_noise(player, spec, float(noise), seed)

        def noted() -> Iterator[LoggedEpisode]:
            for episode, total in played(
                made, player, episodes, seed, settings, subject.longest_episode
            ):
                result.returns.append(total)
                result.lengths.append(len(episode.reward))
                yield episode

        write_minari(folder, spec, noted(), subject.name, _recipe(made), settings.action_repeat)
    return result

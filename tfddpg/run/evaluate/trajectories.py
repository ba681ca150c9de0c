"""Evaluation episodes as a table, and the means of their `info` keys."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np

from tfddpg.core.config import RunSettings
from tfddpg.core.errors import notice
from tfddpg.core.padding import without_padding
from tfddpg.core.records import Actions, Step
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.core.text import as_cell
from tfddpg.envs.random_play import Turn
from tfddpg.run.names import MOST_VALUES, column_names


def _infos(step: Step, players: int) -> Arrays:
    """[B, P] by key. An environment in TensorFlow has one value for all its agents."""
    return {
        k: np.broadcast_to(x.reshape(len(x), -1), (len(x), players)) for k, x in step.extras.items()
    }


class InfoMeans:
    """Watches an evaluation, and averages each key over the steps and agents that have it."""

    draws = False

    def __init__(self, keys: Sequence[str]) -> None:
        self._sums = {key: np.zeros(2) for key in keys}

    def begun(self) -> None:
        """Nothing."""

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Take in the episodes that were still going."""
        for key, values in _infos(step, turn.wanted.shape[1]).items():
            present = values[turn.wanted & np.isfinite(values)]
            self._sums[key] += present.sum(), present.size

    def means(self) -> dict[str, float | None]:
        """None, with a notice, for a key that never came."""
        if unseen := [key for key, (_, count) in self._sums.items() if not count]:
            notice(f"no step had a number in its info under {', '.join(map(repr, unseen))}.")
        return {key: total / count if count else None for key, (total, count) in self._sums.items()}


class Table:
    """Watches an evaluation, and writes a row for each step and each agent that acted or was paid.

    A row holds what the agent saw before the step, what it did, and what came of that.
    """

    draws = False

    def __init__(
        self, file: TextIO, spec: EnvSpec, info_keys: Sequence[str], config: RunSettings
    ) -> None:
        self._spec, self._rows = spec, defaultdict[int, list[dict[str, Any]]](list)
        self._names = {
            player: (
                column_names(
                    "observation",
                    g.as_seen_by(place).observation,
                    MOST_VALUES,
                    config.observation_names,
                ),
                column_names("action", g.action, given=config.action_names),
            )
            for g in spec.groups
            for place, player in enumerate(g.players)
        }
        of_spaces = [
            n
            for side in (0, 1)
            for own in self._names.values()
            for names in own[side].values()
            for n in names
        ]
        columns = ["episode", "step", "agent", *dict.fromkeys(of_spaces)]
        columns += ["reward", "terminated", "truncated", *(f"info.{key}" for key in info_keys)]
        self._writer = csv.DictWriter(file, columns)
        self._writer.writeheader()

    def begun(self) -> None:
        """Write the episodes so far, each in one piece."""
        for episode in sorted(self._rows):
            self._writer.writerows(self._rows.pop(episode))

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Add the rows of one step."""
        infos = _infos(step, len(self._spec.players))
        for group in self._spec.groups:
            view, after = turn.observations.views[group.name], step.final.views[group.name]
            reward, places = step.reward[group.name], self._spec.places[group.name]
            has_row = turn.wanted[:, places] & (view.acting | (reward != 0))
            for at in map(tuple, np.argwhere(has_row)):
                env, place = at
                ended = step.terminated[env] or not after.alive[at]
                cut = step.truncated[env] or not (after.acting[at] or self._spec.turns)
                row = {
                    "episode": int(turn.episodes[env]),
                    "step": turn.tick,
                    "agent": as_cell(group.players[place]),
                    "reward": reward[at],
                    "terminated": int(ended),
                    "truncated": int(cut and not ended),
                }
                seen = without_padding(view.observation, group, place)
                own = zip(
                    self._names[group.players[place]], (seen, actions[group.name]), strict=True
                )
                for headers, leaves in own if view.acting[at] else ():
                    for key, names in headers.items():
                        row |= zip(names, np.ravel(leaves[key][at]), strict=True)
                found = {f"info.{key}": x[env, places.start + place] for key, x in infos.items()}
                row |= {name: x for name, x in found.items() if not np.isnan(x)}
                self._rows[row["episode"]].append(row)

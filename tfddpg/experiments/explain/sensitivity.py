"""How a policy's actions depend on each sensor, over episodes that it has played.

The episodes are shown to it again with one sensor changed, so a policy with memory counts too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfddpg.core.interfaces import Policy
from tfddpg.core.masks import MASK_KEY
from tfddpg.core.spaces import Arrays, Space, field_name
from tfddpg.envs.random_play import Turn
from tfddpg.experiments.explain.episodes import Episode, Subject
from tfddpg.run.evaluate.players import PolicyPlayer
from tfddpg.run.names import MOST_VALUES, column_names

#: So many episodes are shown again, up to so many steps, and a response has so many points.
MOST_EPISODES, MOST_STEPS, POINTS = 10, 1000, 9


class Signal(NamedTuple):
    """One number of an observation or an action. With no `place`, a whole image."""

    name: str
    leaf: str
    place: int | None

    def of(self, leaves: Arrays) -> np.ndarray:
        """Its [N] values in [N, ...] leaves, as a view."""
        whole = leaves[self.leaf]
        return whole if self.place is None else whole.reshape(len(whole), -1)[:, self.place]


def signals(what: str, space: Space, given: Sequence[str]) -> list[Signal]:
    """Those of the "observation" or the "action". A mask is a rule, and no sensor."""
    names = column_names(what, space, MOST_VALUES if what == "observation" else np.inf, given)
    found = []
    for leaf in [leaf for leaf in space.leaves if leaf != MASK_KEY]:
        own = enumerate(names[leaf]) if leaf in names else [(None, field_name(what, leaf))]
        found += [Signal(name.removeprefix(f"{what}."), leaf, place) for place, name in own]
    return found


class Sensitivity:
    """Of one policy, on its own episodes."""

    def __init__(
        self,
        policy: Policy,
        subject: Subject,
        episodes: Sequence[Episode],
        actions: Sequence[Signal],
    ) -> None:
        self._policy, self._subject, self._actions = policy, subject, actions
        self._episodes = episodes[:MOST_EPISODES]
        self._lengths = np.array([min(len(x.reward), MOST_STEPS) for x in self._episodes])
        leaves = self._episodes[0].observation
        self._pool = {n: np.concatenate([x.observation[n] for x in self._episodes]) for n in leaves}
        self._starts = np.cumsum([0, *(len(x.reward) for x in self._episodes[:-1])])
        options = max((x.legal.shape[1] for x in self._episodes if x.legal is not None), default=0)
        masks = [
            np.ones((len(x.reward), options), bool) if x.legal is None else x.legal
            for x in self._episodes
        ]
        self._legal = np.concatenate(masks) if options else None

    def _actions_with(self, changes: Sequence[tuple[Signal, float | None]]) -> np.ndarray:
        """[1 + changes, steps, actions] with no change, and with each sensor set to its value.

        With None for a value, it gets those of other steps, drawn at random.
        """
        player, rng = PolicyPlayer(lambda: self._policy, "greedy"), np.random.default_rng(0)
        count, found, (spec, group, place) = len(self._episodes), [], self._subject
        everyone = np.ones((count * (1 + len(changes)), len(spec.players)), bool)
        for tick in range(self._lengths.max()):
            rows = np.tile(self._starts + np.minimum(tick, self._lengths - 1), 1 + len(changes))
            seen = {name: x[rows] for name, x in self._pool.items()}
            for number, (sensor, value) in enumerate(changes, 1):
                given = rng.choice(sensor.of(self._pool), count) if value is None else value
                sensor.of(seen)[number * count : (number + 1) * count] = given
            legal = None if self._legal is None else self._legal[rows]
            turn = Turn(self._subject.seeing(seen, legal), 0 * rows, tick, everyone)
            taken = {name: x[:, place] for name, x in player(turn)[group.name].items()}
            values = np.stack([action.of(taken) for action in self._actions], axis=-1)
            found.append(values.reshape(-1, count, len(self._actions))[:, tick < self._lengths])
        return np.concatenate(found, axis=1).astype(float)

    def importance(self, sensors: Sequence[Signal]) -> np.ndarray:
        """[sensors, actions] how far each action moves when a sensor is shuffled.

        That is a share of the range of a number, and for a choice the share of steps that change.
        """
        usual, *changed = self._actions_with([(sensor, None) for sensor in sensors])
        moved, leaves = abs(np.array(changed) - usual), self._subject.group.action.leaves
        for column, action in enumerate(self._actions):
            leaf = leaves[action.leaf]
            span = np.ravel(leaf.high - leaf.low)[action.place]
            span = span if span < 1e30 else np.ptp(usual[:, column])
            own = moved[..., column]
            own[:] = own / (span or 1) if leaf.kind == "Box" else own > 0
        shares: np.ndarray = moved.mean(axis=1)
        return shares

    def response(self, sensor: Signal) -> tuple[np.ndarray, np.ndarray]:
        """[N] values of a sensor, and the [N, steps, actions] actions with it set to each."""
        shares = np.linspace(0.02, 0.98, POINTS)
        values = np.unique(np.quantile(sensor.of(self._pool), shares, method="nearest"))
        return values, self._actions_with([(sensor, x) for x in values])[1:]

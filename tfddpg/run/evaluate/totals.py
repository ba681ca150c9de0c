"""The user's measures over the episodes of an evaluation."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tfddpg.core.records import Step
from tfddpg.envs.random_play import Turn
from tfddpg.run.collect.measures import amounts, require_costs
from tfddpg.run.evaluate.results import Measure


def mean_of_those_given(values: np.ndarray) -> np.ndarray:
    """[B] from [B] or [B, P], where NaN is a value that was not given."""
    if values.ndim == 1:
        return values
    return np.asarray(np.ma.masked_array(values, np.isnan(values)).mean(axis=1).filled(np.nan))


class Totals:
    """Sums some keys of `info` for each of so many episodes. Some of those keys are `costs`."""

    def __init__(self, episodes: int, keys: Sequence[str], costs: Sequence[str]) -> None:
        self._episodes, self._keys, self._costs = episodes, keys, costs
        self._totals = defaultdict[str, np.ndarray](lambda: np.zeros(episodes))
        self._peaks: dict[str, float] = {}

    def add(self, turn: Turn, step: Step) -> None:
        """Take in the episodes that were still going."""
        if not (found := amounts(step.extras, self._keys)):
            return
        found = {key: mean_of_those_given(x) for key, x in found.items()}
        going = turn.wanted[:, 0] & (turn.episodes < self._episodes)
        require_costs(found, self._costs, going)
        for key, values in found.items():
            if (present := going & np.isfinite(values)).any():
                self._totals[key][turn.episodes[present]] += values[present]
                last = mean_of_those_given(step.extras.get(key, values))[present]
                self._peaks[key] = max(self._peaks.get(key, -np.inf), float(last.max()))

    def measures(self) -> dict[str, Measure]:
        """Those that came at all."""
        return {key: Measure(x.tolist(), self._peaks[key]) for key, x in self._totals.items()}

"""One agent's test episodes, kept step by step."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.records import Actions, GroupObservation, Step
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO
from tfddpg.envs.random_play import Turn


class Episode(NamedTuple):
    """Each array is [T, ...]. The observation is from before the step."""

    observation: Arrays
    action: Arrays
    info: Arrays
    reward: np.ndarray
    legal: np.ndarray | None


def _stacked(steps: Any) -> Any:
    if isinstance(steps[0], dict):
        return {name: np.array([step[name] for step in steps]) for name in steps[0]}
    masks = [step for step in steps if step is not None]  # a step without a mask allows all
    return np.array([np.ones_like(masks[0]) if x is None else x for x in steps]) if masks else None


class EpisodeKeeper:
    """Watches an evaluation."""

    draws = False

    def __init__(self) -> None:
        self._steps = defaultdict[int, list[Episode]](list)

    def begun(self) -> None:
        """Nothing."""

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Keep the step of each episode that was still going."""
        view: GroupObservation = turn.observations.views[SOLO]
        for row in turn.wanted[:, 0].nonzero()[0]:
            seen, taken = (
                {n: x[row, 0] for n, x in own.items()} for own in (view[0], actions[SOLO])
            )
            info = {key: x[row] for key, x in step.extras.items()}
            legal = None if view.legal is None else view.legal[row, 0]
            kept = Episode(seen, taken, info, step.reward[SOLO][row, 0], legal)
            self._steps[int(turn.episodes[row])].append(kept)

    def episodes(self) -> list[Episode]:
        """In their order."""
        each = (zip(*self._steps[number], strict=True) for number in sorted(self._steps))
        return [Episode(*map(_stacked, fields)) for fields in each]

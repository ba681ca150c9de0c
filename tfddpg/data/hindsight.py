"""Hindsight experience replay (Andrychowicz et al. 2017), which relabels as it samples."""

from collections.abc import Callable
from typing import Any
from zlib import crc32

import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.core.records import State
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.ring import Columns
from tfddpg.nn.inputs import VECTOR, Preprocessor

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"
#: From [N, size] achieved and desired goals to [N] rewards, or to whether each ends the task.
OfGoals = Callable[[np.ndarray, np.ndarray], np.ndarray]
_NOW, _AFTER = f"inputs/{VECTOR}", f"next_inputs/{VECTOR}"


class Goals:
    """Where the goals lie in the vector input, and what reaching them pays.

    Attributes:
        achieved: The places of the newest frame's achieved goal.
        desired: [frames, size] places of the desired goal.
        reward: The environment's. It must be set before the first update.
        ends: The environment's too, if reaching a goal ends its task.
    """

    reward: OfGoals
    ends: OfGoals | None = None

    def __init__(self, preprocessor: Preprocessor) -> None:
        places = preprocessor.places
        self.achieved, self.desired = places(ACHIEVED)[-1], places(DESIRED)

    def as_if_reached(self, vector: np.ndarray, which: np.ndarray) -> np.ndarray:
        """[N, ...] inputs, of which those that are marked desire what they have achieved."""
        vector, rows = vector.copy(), np.flatnonzero(which)
        vector[rows[:, None, None], self.desired] = vector[rows[:, None, None], self.achieved]
        return vector


class HindsightReplay(HostReplay):
    """In each batch, the first rows get a goal that was achieved in their episode.

    An episode that is still going on counts as far as it has come.
    """

    def __init__(
        self, columns: Columns, capacity: int, goals: Goals, config: Any, **options: Any
    ) -> None:
        super().__init__(columns, capacity, **options)
        self._goals, self._config = goals, config
        self._forget()

    def add(self, rows: Arrays) -> None:
        """Append rows, whose endings must be those that relabelling works out."""
        goals = self._goals
        if goals.ends:
            said = goals.ends(rows[_AFTER][:, goals.achieved], rows[_NOW][:, goals.desired[-1]])
            if (said & rows["valid"] & ~rows["terminated"]).any():
                raise RunError(
                    "compute_terminated was true for a step that did not end the task, so "
                    "hindsight would learn wrong endings. Make the two agree, or set "
                    "her_terminated=false"
                )
        super().add(rows)

    def _forget(self) -> None:
        self._indexed, self._starts = 0, [np.zeros(0, np.int64)] * self._envs

    def _index(self) -> None:
        """Bring up to date each environment's list of the rows at which its episodes begin."""
        oldest = self.rows.oldest
        new = np.arange(max(self._indexed, oldest), self.count)
        new = new[self.rows.column("first", new) | ~self.rows.column("valid", new)]
        for env in np.unique(new % self._envs).tolist():
            known = self._starts[env]
            self._starts[env] = np.append(known[known >= oldest], new[new % self._envs == env])
        self._indexed = self.count

    def episode_of(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row that is held of each of these rows' episodes."""
        self._index()
        envs = self._envs
        first = numbers - (numbers - self.rows.oldest) // envs * envs
        last = numbers + (self.count - 1 - numbers) // envs * envs
        for env in np.unique(numbers % envs).tolist():
            own, starts = np.flatnonzero(numbers % envs == env), self._starts[env]
            later = np.searchsorted(starts, numbers[own], side="right")
            begun, ended = later > 0, later < len(starts)
            first[own[begun]] = np.maximum(first[own[begun]], starts[later[begun] - 1])
            last[own[ended]] = starts[later[ended]] - envs
        return first, last

    def _goal_rows(self, numbers: np.ndarray) -> np.ndarray:
        """The rows whose outcomes become the goals of these."""
        (first, last), strategy = self.episode_of(numbers), self._config.goal_selection_strategy
        if strategy == "final":
            return last
        rng = generator(self._config.seed, "hindsight", self.count, crc32(numbers.tobytes()))
        first = numbers if strategy == "future" else first
        ahead = rng.integers((last - first) // self._envs + 1)
        return np.asarray(first + self._envs * ahead)

    def gather(self, numbers: np.ndarray) -> Arrays:
        """The n-step windows that begin at these rows, relabelled."""
        batch, goals, config = super().gather(numbers), self._goals, self._config
        count = round(len(numbers) * config.n_sampled_goal / (config.n_sampled_goal + 1))
        if not count:
            return batch
        own, column = numbers[:count], self.rows.column
        goal = column(_AFTER, self._goal_rows(own))[:, goals.achieved]
        steps = np.minimum(np.arange(self._n_steps)[:, None], batch["length"][:count] - 1)
        window = (own + self._envs * steps).ravel()
        achieved = column(_AFTER, window)[:, goals.achieved]
        pursued, new = column(_NOW, window)[:, goals.desired[-1]], np.tile(goal, (self._n_steps, 1))
        reward = goals.reward(achieved, new)
        if config.her_extra_reward:
            reward = reward + column("reward", window) - goals.reward(achieved, pursued)
        if goals.ends:
            otherwise = column("terminated", window) & ~goals.ends(achieved, pursued)  # a crash
            self._end_at(batch, (goals.ends(achieved, new) | otherwise).reshape(-1, count))
        if not np.isfinite(reward).all():
            raise RunError("compute_reward gave a reward that is not finite for a relabelled goal")
        batch["reward"][:, :count] = reward.reshape(self._n_steps, count)
        for side in (_NOW, _AFTER):
            batch[side][:count, goals.desired] = goal[:, None]
        return batch

    def _end_at(self, batch: Arrays, ends: np.ndarray) -> None:
        """Have the first windows of a batch stop at the first of their [N, B] `ends`."""
        own, ended = slice(ends.shape[1]), ends.any(axis=0)
        length = np.where(ended, ends.argmax(axis=0) + 1, batch["length"][own])
        batch["length"][own], batch["terminated"][own] = length, ended

    def restore(self, state: State) -> None:
        super().restore(state)
        self._forget()

"""Follows training episodes, and logs each as it ends."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import notice
from tfddpg.core.records import (
    CORRECTION_KEY,
    SUCCESS_KEY,
    TASK_REWARD_KEY,
    State,
    Step,
)
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO
from tfddpg.envs.adapters.corrections import CORRECTED_KEY
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.run.collect.measures import SHIELDED, amounts, require_costs, totalled
from tfddpg.storage.log import Log

#: The episodes over which the training success rate is taken, as in Stable-Baselines3.
SUCCESS_WINDOW = 100


class Episode(NamedTuple):
    """A finished training episode. With several agents, `reward` is their mean."""

    time_step: int
    reward: float
    length: int


def all_rewards(by_group: Arrays) -> Array:
    """[..., players] rewards, in the order of `EnvSpec.players`."""
    if len(by_group) == 1:
        return next(iter(by_group.values()))
    names = sorted(by_group, key=lambda name: (len(name), name))  # a graph does not keep the order
    return ops_for(by_group[names[0]]).concat([by_group[name] for name in names])


def _from_the_task(reward: Arrays, extras: Arrays) -> tuple[Arrays, Arrays]:
    if TASK_REWARD_KEY not in extras:
        return reward, extras
    others = {key: values for key, values in extras.items() if key != TASK_REWARD_KEY}
    return {SOLO: extras[TASK_REWARD_KEY][..., None]}, others


def as_reported(step: Step) -> Step:
    """The step with the task's own reward, from beneath any `wrappers`."""
    if TASK_REWARD_KEY not in step.extras:
        return step
    reward, extras = _from_the_task(step.reward, step.extras)
    return step._replace(reward=reward, extras=extras)


def breakdown(
    prefix: str, returns: Mapping[str, float], teams: Mapping[str, str]
) -> dict[str, float]:
    """Points for each agent's return, and for the mean over each team."""
    teams = {agent: team for agent, team in teams.items() if agent in returns}
    points = {f"{prefix}/agent/{agent}": returns[agent] for agent in teams}
    for team in dict.fromkeys(team for agent, team in teams.items() if team != agent):
        members = [returns[agent] for agent in teams if teams[agent] == team]
        points[f"{prefix}/team/{team}"] = sum(members) / len(members)
    return points


def _finite(values: Array) -> tuple[Array, Array]:
    """Values with 0 for what is not finite, and 1 wherever they are."""
    xp, present = ops_for(values), abs(values) < np.inf
    return xp.where(present, values, 0.0), present


class Episodes:
    """Episodes that end at the same step are logged as their mean, so no step shows twice.

    An episode in progress is a row of sums: each player's rewards, its length, the sum and the
    count of each key of `log_info`, and each total. One that has ended also has the last value and
    count of each such key, and those of its success.

    Args:
        teams: The team of each player, in their order. Empty for a single agent.
    """

    def __init__(self, config: AlgorithmConfig, log: Log, teams: Mapping[str, str]) -> None:
        self._log, self._teams, self._config = log, teams, config
        self._length = len(teams) or 1  # this and the next are the places of columns
        self._info = {key: self._length + 1 + 2 * n for n, key in enumerate(config.log_info)}
        first_total = self._length + 1 + 2 * len(self._info)
        self._totals = {key: first_total + n for n, key in enumerate(totalled(config))}
        self._sums = np.zeros((config.num_envs, first_total + len(self._totals)))
        self._on_device: Any = None  # a variable for them, if whole rollouts are watched
        self._awaits_corrections = config.reads_corrections
        self._began = np.full(config.num_envs, time.monotonic())
        self._unseen = set(self._info)
        self._recent: deque[float] = deque(maxlen=20)
        self._successes: deque[float] = deque(maxlen=SUCCESS_WINDOW)  # empty until one says
        self._finished: list[Episode] = []
        self._count = 0
        self.longest = 0
        #: If a list, it gains each step's `infos`, their number if all are empty, or else extras
        #: and the number of their steps.
        self.infos: list[Any] | None = None

    @property
    def recent_return(self) -> float | None:
        """The mean return of the last 20 episodes."""
        return sum(self._recent) / len(self._recent) if self._recent else None

    def _current_sums(self) -> np.ndarray:
        return self._sums if self._on_device is None else np.array(self._on_device.numpy())

    def _set_sums(self, sums: np.ndarray) -> None:
        self._sums = sums
        if self._on_device is not None:
            self._on_device.assign(sums)

    def mean_length(self, steps: int) -> float:
        """The length of the episodes that have ended within the run's `steps`, or of the rest."""
        going = self._current_sums()[:, self._length]
        return float((steps - going.sum()) / self._count if self._count else going.max())

    def take(self) -> list[Episode]:
        """The episodes that have ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _measures(self, extras: Arrays, found: Arrays) -> list[Array]:
        """What a step adds to the columns that follow the length."""
        columns = [x for key in self._info for x in _finite(extras[key])]
        return columns + [_finite(found[key])[0] for key in self._totals]

    def _last_values(self, extras: Arrays, nothing: Array) -> list[Array]:
        last = [*(extras[key] for key in self._info), extras.get(SUCCESS_KEY, nothing)]
        return [x for values in last for x in _finite(values)]

    # Step by step

    def watch(self, step: Step, steps: int) -> None:
        """Take in one step, after which the run has done `steps`."""
        step, sums = as_reported(step), self._sums
        sums[:, : self._length] += all_rewards(step.reward)
        sums[:, self._length] += 1
        if self.infos is not None:
            self._keep_infos(step.infos, step.extras, step.terminated.size)
        if self._totals:
            found = amounts(step.extras, self._config.measured)
            require_costs(found, self._config.limits, True if step.valid is None else step.valid)
            self._awaits_corrections = (
                self._awaits_corrections and step.extras[CORRECTION_KEY].max() < 0
            )
            sums[:, self._length + 1 :] += np.transpose(self._measures(step.extras, found))
        if step.observations is not step.final:
            self._finish(step, steps)

    def _keep_infos(self, whole: Sequence[Any], extras: Arrays, count: int) -> None:
        assert self.infos is not None
        if any(whole):  # copied, since an environment may use its dict again
            self.infos.append([{**x} if x and isinstance(x, Mapping) else {} for x in whole])
        elif whole:
            self.infos.append(count)
        else:
            self.infos.append(({key: extras[key] for key in self._info}, count))

    def _finish(self, step: Step, steps: int) -> None:
        over = step.terminated | step.truncated
        ended = over if step.valid is None else over & step.valid
        if ended.any():
            last = self._last_values(step.extras, np.full(len(over), np.nan))
            rows = np.concatenate([self._sums, np.transpose(last)], axis=1)[ended]
            seconds = time.monotonic() - self._began[ended].mean()
            self._record(steps, len(rows), rows.sum(axis=0), rows.max(axis=0), rows, seconds)
        self.forget(over)

    # A rollout at a time. Its episodes count as ending with its last step.

    def move_to_device(self) -> None:
        """Get ready for `tally`."""
        from tfddpg.runtime.backend import tf  # settings are checked without it

        self._on_device = tf.Variable(self._sums, trainable=False)

    def tally(self, reward: Arrays, ended: Array, extras: Arrays, each: bool) -> tuple[Any, ...]:
        """What `read_tally` takes, from [T, B] tensors. Only with `each` does it grow with B.

        Args:
            each: Whether every episode and every step's numbers are wanted, as by a callback.
        """
        from tfddpg.run.collect.tally import first_bad_costs, tally
        from tfddpg.runtime.backend import tf

        def stacked(columns: list[Array]) -> Array:
            return tf.stack([tf.cast(x, tf.float64) for x in columns], axis=-1)

        reward, extras = _from_the_task(reward, extras)
        found, ones = amounts(extras, self._config.measured), tf.ones(ended.shape)
        added = [*tf.unstack(all_rewards(reward), axis=-1), ones, *self._measures(extras, found)]
        last = stacked(self._last_values(extras, np.nan * ones))
        kept = ended.shape.num_elements() if each else SUCCESS_WINDOW
        sums, finished = tally(self._on_device.read_value(), stacked(added), last, ended, kept)
        self._on_device.assign(sums)
        costs = first_bad_costs({key: found[key] for key in self._config.limits})
        corrections = tf.reduce_max(extras.get(CORRECTION_KEY, -1.0))
        return finished, costs, corrections, {key: extras[key] for key in self._info if each}

    def read_tally(self, tallied: tuple[Any, ...], steps: int, pace: float) -> None:
        """Take in a rollout, after which the run has done `steps`, each batch in `pace` seconds."""
        ended, costs, corrections, numbers = tallied
        require_costs(costs, self._config.limits)
        self._awaits_corrections = self._awaits_corrections and corrections < 0
        if self.infos is not None:
            self._keep_infos((), numbers, ended.flags.size)
        if count := int(ended.number):
            seconds = pace * ended.sums[self._length] / count
            self._record(steps, count, ended.sums, ended.most, ended.rows[ended.flags], seconds)

    # Either way

    def _record(
        self,
        steps: int,
        count: int,
        sums: np.ndarray,
        most: np.ndarray,
        rows: np.ndarray,
        seconds: float,
    ) -> None:
        """Log so many finished episodes, from their rows' sums and maxima, and the last rows."""
        returns, length = (sums[: self._length] / count).tolist(), sums[self._length]
        points = {"reward": sum(returns) / len(returns), "episode_length": length / count}
        points["living_time"] = seconds
        if sums[-1] and not self._successes:  # from now on, one that does not say has failed
            self._successes.extend([0.0] * min(self._count, SUCCESS_WINDOW))
        if sums[-1] or self._successes:
            self._successes.extend(rows[-SUCCESS_WINDOW:, -2].tolist())
            points["rollout/success_rate"] = sum(self._successes) / len(self._successes)
        if self._teams:
            points |= breakdown("reward", dict(zip(self._teams, returns, strict=True)), self._teams)
        for number, (key, place) in enumerate(self._info.items()):
            for tag, at in ("info", place), ("info_final", self._sums.shape[1] + 2 * number):
                points |= {f"{tag}/{key}": sums[at] / sums[at + 1]} if sums[at + 1] else {}
            if key in self._unseen and not sums[place + 1]:
                notice(f"log_info: a whole episode had no number under {key!r} in its info.")
        self._unseen.clear()
        for key in self._config.measured:
            points[f"info_total/{key}"] = sums[self._totals[key]] / count
        if self._config.reads_corrections:
            points["shield/rate"] = sums[self._totals[SHIELDED]] / length
        if self._awaits_corrections:
            self._awaits_corrections = False
            notice(f"penalty_factor has had no effect so far: no info held {CORRECTED_KEY}.")
        self._log.scalars(steps, points)
        means = rows[:, : self._length].mean(axis=1).tolist()
        self._recent.extend(means)
        self._count += count
        self.longest = max(self.longest, int(most[self._length]))
        pairs = zip(means, rows[:, self._length].tolist(), strict=True)
        self._finished += [Episode(steps, reward, int(length)) for reward, length in pairs]

    def forget(self, which: np.ndarray) -> None:
        """Start counting afresh in the environments that the [B] mask marks."""
        if which.any():
            sums = self._current_sums()
            sums[which], self._began[which] = 0, time.monotonic()
            self._set_sums(sums)

    def state(self) -> State:
        """The sums so far. Clock readings go in the JSON, so that the tensors repeat exactly."""
        columns = self._current_sums().T
        arrays = {"reward": columns[: self._length].T.copy(), "recent": np.array(self._recent)}
        arrays["length"] = columns[self._length].astype(np.int64)
        arrays |= {f"info/{key}": columns[at : at + 2].copy() for key, at in self._info.items()}
        arrays |= {f"total/{key}": columns[at].copy() for key, at in self._totals.items()}
        arrays |= {"successes": np.array(self._successes)} if self._successes else {}
        seconds = (time.monotonic() - self._began).tolist()
        return State(arrays, {"seconds": seconds, "count": self._count, "longest": self.longest})

    def restore(self, state: State) -> None:
        """Go on from `state`. A key that it lacks begins at 0."""
        arrays, sums = state.arrays, np.zeros_like(self._sums)
        sums[:, : self._length] = arrays["reward"].reshape(len(sums), -1)
        sums[:, self._length] = arrays["length"]
        for key, at in self._info.items():
            sums.T[at : at + 2] = arrays.get(f"info/{key}", 0)
        for key, at in self._totals.items():
            sums[:, at] = arrays.get(f"total/{key}", 0)
        self._set_sums(sums)
        self._recent.extend(arrays["recent"].tolist())
        self._successes.extend(arrays.get("successes", np.zeros(0)).tolist())
        self._began = time.monotonic() - np.array(state.meta["seconds"])
        self._count, self.longest = state.meta["count"], state.meta["longest"]

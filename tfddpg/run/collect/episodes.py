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
    prefixed,
    under,
)
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO
from tfddpg.envs.adapters.corrections import CORRECTED_KEY
from tfddpg.run.collect.measures import SHIELDED, amounts, require_costs, totalled
from tfddpg.storage.log import Log

#: The episodes over which the training success rate is taken, as in Stable-Baselines3.
SUCCESS_WINDOW = 100


class Episode(NamedTuple):
    """A finished training episode. With several agents, `reward` is their mean."""

    time_step: int
    reward: float
    length: int


def all_rewards(by_group: Arrays) -> np.ndarray:
    """[..., players] rewards, in the order of `EnvSpec.players`."""
    if len(by_group) == 1:
        return next(iter(by_group.values()))
    names = sorted(by_group, key=lambda name: (len(name), name))  # a graph does not keep the order
    return np.concatenate([by_group[name] for name in names], axis=-1)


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


class Episodes:
    """Episodes that end at the same step are logged as their mean, so no step shows twice.

    Args:
        teams: The team of each player, in their order. Empty for a single agent.
    """

    def __init__(self, config: AlgorithmConfig, log: Log, teams: Mapping[str, str]) -> None:
        self._log, self._teams, self._config = log, teams, config
        size, info_keys = config.num_envs, config.log_info
        self._totals = {key: np.zeros(size) for key in totalled(config)}
        self._awaits_corrections = config.reads_corrections
        self._reward, self._length = np.zeros((size, len(teams) or 1)), np.zeros(size, np.int64)
        self._began = np.full(size, time.monotonic())
        self._info = {key: np.zeros((2, size)) for key in info_keys}  # the sum and the count
        self._unseen = set(info_keys)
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

    def mean_length(self, steps: int) -> float:
        """The length of the episodes that have ended within the run's `steps`, or of the rest."""
        going = int(self._length.sum())
        return (steps - going) / self._count if self._count else float(self._length.max())

    def take(self) -> list[Episode]:
        """The episodes that have ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def watch(self, step: Step, steps: int) -> None:
        """Take in one step, after which the run has done `steps`."""
        step = as_reported(step)
        self._reward += all_rewards(step.reward)
        self._length += 1
        if self.infos is not None:
            self._keep_infos(step.infos, step.extras, step.terminated.size)
        for key, sums in self._info.items():
            present = np.isfinite(step.extras[key])
            sums += [np.where(present, step.extras[key], 0), present]
        if self._totals:
            for key, amount in self._amounts(step.extras, step.valid).items():
                self._totals[key] += amount
        if step.observations is not step.final:
            self._finish(step, steps)

    def _amounts(self, extras: Arrays, valid: np.ndarray | None) -> Arrays:
        found = amounts(extras, self._config.measured)
        require_costs(found, self._config.limits, True if valid is None else valid)
        self._awaits_corrections = self._awaits_corrections and extras[CORRECTION_KEY].max() < 0
        return {key: np.where(np.isfinite(x), x, 0.0) for key, x in found.items()}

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
            info = {key: (*x[:, ended], step.extras[key][ended]) for key, x in self._info.items()}
            self._note_successes(step.extras, ended)
            totals = {key: x[ended] for key, x in self._totals.items()}
            own = self._reward[ended], self._length[ended], self._began[ended]
            self._record(steps, *own, info, totals)
        self.forget(over)

    def _note_successes(self, extras: Arrays, ended: np.ndarray) -> None:
        """Once any episode has said whether it succeeded, one that does not say has failed."""
        told = extras[SUCCESS_KEY][ended].tolist() if SUCCESS_KEY in extras else []
        if not self._successes and any(x == x for x in told):
            self._successes.extend([0.0] * min(self._count, SUCCESS_WINDOW))
        elif not self._successes:
            return
        self._successes.extend(x if x == x else 0.0 for x in told)

    def watch_many(self, reward: Arrays, ended: np.ndarray, extras: Arrays, *, steps: int) -> None:
        """Take in a whole [T, B] rollout. Its episodes count as ending with its last step."""
        reward, extras = _from_the_task(reward, extras)
        if self.infos is not None:
            self._keep_infos((), extras, ended.size)
        envs, times = ended.T.nonzero()
        follows = envs[1:] == envs[:-1]
        last = np.append(~follows, True)[: len(envs)]

        def episode_sums(values: np.ndarray, carried: np.ndarray) -> np.ndarray:
            totals = carried + values.cumsum(axis=0, dtype=carried.dtype)
            at_ends = totals[times, envs]
            carried[:] = totals[-1]
            carried[envs[last]] -= at_ends[last]
            at_ends[1:][follows] -= at_ends[:-1][follows]
            sums: np.ndarray = at_ends
            return sums

        rewards = episode_sums(all_rewards(reward), self._reward)
        lengths = episode_sums(np.ones_like(ended), self._length)
        info = {}
        for key, (total, count) in self._info.items():
            values = extras[key]
            present = np.isfinite(values)
            sums = episode_sums(np.where(present, values, 0), total), episode_sums(present, count)
            info[key] = (*sums, values[times, envs])
        found = self._amounts(extras, None) if self._totals else {}
        totals = {key: episode_sums(x, self._totals[key]) for key, x in found.items()}
        if len(envs):
            self._note_successes(extras, ended)
            self._record(steps, rewards, lengths, self._began[envs], info, totals)
            self._began[envs] = time.monotonic()

    def _record(
        self,
        steps: int,
        rewards: np.ndarray,
        lengths: np.ndarray,
        began: np.ndarray,
        info: Mapping[str, tuple[np.ndarray, ...]],
        totals: Arrays,
    ) -> None:
        """Log finished episodes. `info` holds each one's sum, count and last value by key."""
        points = {
            "reward": rewards.mean(),
            "episode_length": lengths.mean(),
            "living_time": time.monotonic() - began.mean(),
        }
        if self._successes:
            points["rollout/success_rate"] = sum(self._successes) / len(self._successes)
        if self._teams:
            by_agent = dict(zip(self._teams, rewards.mean(axis=0).tolist(), strict=True))
            points |= breakdown("reward", by_agent, self._teams)
        for key, (total, count, last) in info.items():
            if count.any():
                points[f"info/{key}"] = total.sum() / count.sum()
            if np.isfinite(last).any():
                points[f"info_final/{key}"] = last[np.isfinite(last)].mean()
            if key in self._unseen and not count.any():
                notice(f"log_info: a whole episode had no number under {key!r} in its info.")
        self._unseen.clear()
        points |= {f"info_total/{key}": totals[key].mean() for key in self._config.measured}
        if self._config.reads_corrections:
            points["shield/rate"] = totals[SHIELDED].sum() / lengths.sum()
        if self._awaits_corrections:
            self._awaits_corrections = False
            notice(f"penalty_factor has had no effect so far: no info held {CORRECTED_KEY}.")
        self._log.scalars(steps, points)
        means = rewards.mean(axis=1).tolist()
        self._recent.extend(means)
        self._count += len(means)
        self.longest = max(self.longest, int(lengths.max()))
        pairs = zip(means, lengths.tolist(), strict=True)
        self._finished += [Episode(steps, reward, length) for reward, length in pairs]

    def forget(self, which: np.ndarray) -> None:
        """Start counting afresh in the environments that the [B] mask marks."""
        self._reward[which], self._length[which], self._began[which] = 0, 0, time.monotonic()
        for sums in self._info.values():
            sums[:, which] = 0
        for total in self._totals.values():
            total[which] = 0

    def state(self) -> State:
        """The sums so far. Clock readings go in the JSON, so that the tensors repeat exactly."""
        arrays = {"reward": self._reward, "length": self._length, "recent": np.array(self._recent)}
        arrays |= {"successes": np.array(self._successes)} if self._successes else {}
        seconds = (time.monotonic() - self._began).tolist()
        return State(
            arrays | prefixed("info", self._info) | prefixed("total", self._totals),
            {"seconds": seconds, "count": self._count, "longest": self.longest},
        )

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        self._reward = state.arrays["reward"].reshape(self._reward.shape).copy()
        self._length = state.arrays["length"].copy()
        self._recent.extend(state.arrays["recent"].tolist())
        self._successes.extend(state.arrays.get("successes", np.zeros(0)).tolist())
        self._began = time.monotonic() - np.array(state.meta["seconds"])
        self._count, self.longest = state.meta["count"], state.meta["longest"]
        stored = under("info", state.arrays)
        self._info = {key: stored.get(key, sums).copy() for key, sums in self._info.items()}
        stored = under("total", state.arrays)
        self._totals = {key: stored.get(key, x).copy() for key, x in self._totals.items()}

"""From a league's rollout to the trajectories of its learners, which know nothing of sides."""

import numpy as np

from tfddpg.core.records import State, Trajectory, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO
from tfddpg.league.lineup import Role
from tfddpg.league.policy import SEAT
from tfddpg.nn.team_inputs import ACTING, ALIVE


def _columns(role: Role, named: Arrays) -> Arrays:
    """A role's [T, B, U, ...] arrays as [T, B * U, ...]."""
    return {n: x.reshape(len(x), -1, *x.shape[3:]) for n, x in under(role.key, named).items()}


def _of_units(role: Role, values: np.ndarray) -> np.ndarray:
    """[T, B * U] from [T, B], or from the [T, B, P] of each unit's first player."""
    if values.ndim == 2:
        return values.repeat(role.units, axis=1)
    return values[:, :, role.players[:, 0]].reshape(len(values), -1)


class SideExperience:
    """For a learner that plays a whole side. Steps stay where they are, and others' are masked."""

    def __init__(self, role: Role) -> None:
        self._role = role

    def split(self, steps: Trajectory, reward: np.ndarray, learners: int) -> list[Trajectory]:
        """A trajectory for each learner, given the [T, B, P] rewards."""
        role = self._role
        first, terminated, truncated = (_of_units(role, x) for x in steps[4:7])
        inputs, record, after = (_columns(role, x) for x in steps[:3])
        paid, rewards = reward[:, :, role.players].reshape(*first.shape, -1), {}
        for name, place in role.spec.places.items():
            rewards[name] = paid[..., place]
            after[f"{name}/{ALIVE}"] = after[f"{name}/{ALIVE}"] & ~terminated[..., None]
            after[f"{name}/{ACTING}"] = after[f"{name}/{ALIVE}"] & ~truncated[..., None]
        seats, common = _of_units(role, steps.record[SEAT]), (inputs, record, after, rewards)
        extras = {n: x[:, :, role.players].reshape(paid.shape) for n, x in steps.extras.items()}
        ends = first, terminated, truncated
        return [Trajectory(*common, *ends, seats == k, extras) for k in range(learners)]

    def state(self) -> State:
        """Nothing."""
        return State()

    def restore(self, state: State) -> None:
        """Nothing."""


class PlayerExperience:
    """For a learner that plays single players.

    To it, a step runs from one of a player's decisions to its next, or to the end of the episode,
    and earns all the rewards between. So the loser of a board game is paid for its last move, and
    the dead share their side's fate. A decision that is still open waits for the next rollout.

    Args:
        turns: Whether players take turns. If not, rewards to the absent are discounted by `gamma`.
    """

    def __init__(self, role: Role, envs: int, turns: bool, gamma: float) -> None:
        self._role, self._turns, self._discount = role, turns, 1.0 if turns else gamma
        size = envs * role.units
        self._held: Arrays = {}  # the inputs and the record of each column's last decision
        self._waiting = {
            "open": np.zeros(size, bool),
            "fresh": np.ones(size, bool),  # no step of this episode has been handed on
            "reward": np.zeros(size, np.float32),
            "weight": np.ones(size, np.float32),
        }

    def split(self, steps: Trajectory, reward: np.ndarray, learners: int) -> list[Trajectory]:
        """A trajectory for each learner, given the [T, B, P] rewards."""
        role = self._role
        closed, last = self._close(steps, _of_units(role, reward))
        decisions = prefixed("inputs", _columns(role, steps.observation))
        decisions |= prefixed("record", _columns(role, steps.record))
        decisions = {  # row 0 is from the rollout before
            name: np.concatenate([self._held.get(name, x[0])[None], x])
            for name, x in decisions.items()
        }
        self._held = {name: x[last, np.arange(len(last))] for name, x in decisions.items()}
        after, seats = _columns(role, steps.next_observation), _of_units(role, steps.record[SEAT])
        return [
            _gathered(closed["valid"] & (seats == learner), closed, decisions, after)
            for learner in range(learners)
        ]

    def _close(self, steps: Trajectory, reward: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """[T, N] facts of the learner's steps at the times they end, and each last decision."""
        first, terminated, truncated = (_of_units(self._role, x) for x in steps[4:7])
        acts = _of_units(self._role, steps.observation[ACTING])
        again, alive = (_of_units(self._role, steps.next_observation[n]) for n in (ACTING, ALIVE))
        alive, ended = alive & ~terminated, terminated | truncated
        cut_off = truncated if self._turns else truncated | (alive & ~again)
        ends = again | ended | cut_off
        unseen = cut_off & alive & ~again & self._turns  # there is no observation to go on from
        is_open, fresh, total, weight = self._waiting.values()
        row, rows = np.zeros(len(total), np.int64), []
        for time, acting in enumerate(acts):
            is_open, fresh = acting | (is_open & ~first[time]), fresh | first[time]
            row = np.where(acting, time + 1, row)
            weight = np.where(acting, 1, weight * self._discount)
            total = np.where(acting, 0, total) + weight * reward[time]
            closes = is_open & ends[time]
            rows.append((closes & ~unseen[time], row, total, fresh))
            is_open, fresh = is_open & ~closes, np.where(closes, cut_off[time], fresh)
        self._waiting = dict(zip(self._waiting, (is_open, fresh, total, weight), strict=True))
        names = "valid", "row", "reward", "first"
        closed = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
        return closed | {"terminated": ~alive, "truncated": cut_off & alive}, row

    def state(self) -> State:
        """The open decisions."""
        return State(prefixed("waiting", self._waiting) | prefixed("held", self._held))

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        self._held = under("held", state.arrays)
        self._waiting = {name: state.arrays[f"waiting/{name}"] for name in self._waiting}


def _gathered(own: np.ndarray, closed: Arrays, decisions: Arrays, after: Arrays) -> Trajectory:
    """Each column's `own` steps one after another, and then padding that repeats a real step."""
    length, size = own.shape
    valid = np.arange(length)[:, None] < own.sum(axis=0)
    places = np.argsort(~own, axis=0, kind="stable") * size + np.arange(size)
    places = np.where(valid, places, own.argmax())

    def pick(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return values.reshape(-1, *values.shape[2:]).take(where, axis=0)

    facts = {name: pick(x, places) for name, x in closed.items()}
    chosen = {name: pick(x, facts["row"] * size + places % size) for name, x in decisions.items()}
    return Trajectory(
        under("inputs", chosen),
        under("record", chosen),
        {name: pick(x, places) for name, x in after.items()},
        {SOLO: facts["reward"][..., None]},
        facts["first"] | ~valid,
        facts["terminated"],
        facts["truncated"],
        valid,
    )

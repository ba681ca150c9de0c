"""Python environments as one `Env` that resets itself and can be restored."""

from collections.abc import Callable, Sequence

import numpy as np

from tfddpg.core.records import (
    NO_REQUIREMENTS,
    Actions,
    Observations,
    Requirements,
    State,
    Step,
    prefixed,
    under,
)
from tfddpg.core.seeding import episode_seed, share
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.forms import StepResult, form_of
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.journal import Journal, checksums
from tfddpg.envs.adapters.reseeding import unseeded
from tfddpg.envs.adapters.stepper import VectorStepper, make_stepper
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.adapters.watchdog import pulse


class GymBatch:
    """Resets an environment in the step that ends its episode, so no transition spans two.

    Args:
        one_series: Share out the episodes that a single environment would play, in turn.
        first: The place of the first of these among the environments of a run.
        seeding: `env_seeding`, as `seeding_of` gives it. Copies that share out the episodes
            each reset past those of the others.

    Attributes:
        between_episodes: Called after an episode ends and before the next begins. It returns
            whether it has used the environment.
        replays: Whether `resume` tries to play the episodes in progress again.
        instances: The environments, if they are in this process.
    """

    def __init__(
        self,
        envs: Sequence[EnvInstance] | Subprocesses,
        seed: int,
        stream: str = "episode",
        *,
        needs: Requirements = NO_REQUIREMENTS,
        replay: bool = True,
        one_series: bool = False,
        first: int = 0,
        seeding: str = "each_episode",
    ) -> None:
        self._envs = envs if isinstance(envs, Subprocesses) else make_stepper(envs, needs)
        self.instances = () if isinstance(envs, Subprocesses) else envs
        self.spec, self.size = self._envs.spec, self._envs.size
        self._all, self._first = list(range(self.size)), first
        self._seed, self._stream, self._one_series = seed, stream, one_series
        self._vector = self._envs.rows if isinstance(self._envs, VectorStepper) else None
        self.replays = replay and not self._vector
        self._seed_once = seeding != "each_episode" and not self._vector
        self._shares_out = one_series or seeding == "once"
        self._resets: dict[int, int] = {}  # of each since it was seeded, if that is done once
        self._carried = self.carried()  # as each episode began
        self._form = form_of(self.spec, self.size)
        self._observations = self._form.observations
        self._journal = Journal(self._form.actions, self.size)
        self.between_episodes: Callable[[], bool] | None = None

    def carried(self) -> Arrays:
        """[B, ...] state that outlasts an episode, such as what wrappers have learnt."""
        return self._envs.carried(self._all) if self._envs.carries else {}

    def carry_into_all(self, arrays: Arrays) -> None:
        """Give every environment one row of what `carried` gave."""
        own = self.carried().items()
        self._envs.carry(self._all, {n: np.broadcast_to(arrays.get(n, x), x.shape) for n, x in own})

    def _reset(self, which: list[int], episodes: list[int], *, again: bool = False) -> StepResult:
        pairs = [(self._first + i, episode) for i, episode in zip(which, episodes, strict=True)]
        if self._one_series:
            pairs = [(0, episode * self.size + index) for index, episode in pairs]
        seeds = [episode_seed(self._seed, self._stream, *pair) for pair in pairs]
        if self._seed_once:
            seeds = list(map(self._skip_to, which, episodes, seeds))
        if self._carried and again:
            self._envs.carry(which, {name: x[which] for name, x in self._carried.items()})
        elif self._carried:
            for name, rows in self._envs.carried(which).items():
                self._carried[name][which] = rows
        return pulse.during(self._envs.reset, which, seeds)

    def _skip_to(self, index: int, episode: int, seed: int) -> int:
        """Make all the resets that lead to an episode but the last, and give the seed for that."""
        own, wanted = self._first + index, episode
        if self._shares_out:
            wanted = episode * (self.size if self._one_series else share.total or self.size) + own
        further = wanted - self._resets.get(index, wanted)
        count = further if further > 0 else wanted
        seeds = [unseeded(seed ^ left) for left in reversed(range(count))]
        if further <= 0:
            seeds.insert(
                0, episode_seed(self._seed, self._stream, 0 if self._one_series else own, 0)
            )
        for skipped in seeds[:-1]:
            pulse.during(self._envs.reset, [index], [skipped])
        self._resets[index] = wanted
        return seeds[-1]

    def _begin(self, which: list[int], episodes: list[int]) -> StepResult:
        seen = self._reset(which, episodes)
        self._journal.begin(which, episodes, seen.observation)
        return seen

    def _begin_next(self, which: list[int]) -> StepResult:
        return self._begin(which, [self._journal.episodes[index] + 1 for index in which])

    def reset(self, episode: int = 0) -> Observations:
        """Begin an episode, by default the first, in every environment."""
        if self._vector:
            pulse.during(self._vector.reset_all, episode_seed(self._seed, self._stream, 0, episode))
        return self._observations(self._begin(self._all, [episode] * self.size))

    def step(self, actions: Actions, *, restart: bool = True) -> Step:
        """Advance every environment. Without `restart`, one that ends is left as it is."""
        taken = self._form.flat(actions)
        seen = pulse.during(self._envs.step, self._all, taken)
        self._journal.add(taken, seen.observation)
        observations = final = self._observations(seen)
        if restart and (ended := (seen.terminated | seen.truncated).nonzero()[0].tolist()):
            if self.between_episodes and self.between_episodes():
                self._resets.clear()
            observations = self._observations(_with_rows(seen, ended, self._begin_next(ended)))
        return Step(final, observations, self._form.reward(seen), *seen[3:])

    def state(self) -> State:
        """The journal of the episodes in progress, and what was carried into them."""
        carried = {name: array.copy() for name, array in self._carried.items()}
        return State(self._journal.state().arrays | prefixed("carried", carried))

    def resume(self, state: State) -> tuple[Observations, np.ndarray]:
        """Replay the journal. An environment stops at its first difference, and begins anew."""
        journal = self._journal
        journal.restore(state)
        stored = under("carried", state.arrays)
        self._carried = {name: stored.get(name, x).copy() for name, x in self._carried.items()}
        if self._vector:
            return self.reset(max(journal.episodes) + 1), np.ones(self.size, bool)
        if not self.replays:
            if self._carried:
                self._envs.carry(self._all, self._carried)
            return self._observations(self._begin_next(self._all)), np.ones(self.size, bool)
        seen = self._reset(self._all, journal.episodes, again=True)
        lost = np.array(checksums(seen.observation)) != journal.first_checksums
        for begun, actions, expected in journal.steps():
            if lost.all():
                break
            if going := np.flatnonzero(begun & ~lost).tolist():
                taken = {name: array[going] for name, array in actions.items()}
                new = pulse.during(self._envs.step, going, taken)
                differs = np.array(checksums(new.observation)) != expected[going]
                lost[going] = differs | new.terminated | new.truncated
                seen = _with_rows(seen, going, new)
        if again := np.flatnonzero(lost).tolist():
            seen = _with_rows(seen, again, self._begin_next(again))
        return self._observations(seen), lost


def _with_rows(old: StepResult, which: list[int], new: StepResult) -> StepResult:
    """A copy of `old` in which these environments see what `new` holds."""
    observation = {name: array.copy() for name, array in old.observation.items()}
    for name, array in observation.items():
        array[which] = new.observation[name]
    legal = None if old.legal is None else old.legal.copy()
    if legal is None and new.legal is not None:
        legal = np.ones((len(old.reward), new.legal.shape[1]), bool)
    if legal is not None:
        legal[which] = True if new.legal is None else new.legal
    return old._replace(observation=observation, legal=legal)

"""Python environments as one `Env` that resets itself and can be restored."""

from collections.abc import Callable, Sequence

import numpy as np

from tfddpg.core.records import NO_REQUIREMENTS, Actions, Observations, Requirements, State, Step
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.adapters.forms import SoloForm, StepResult, TeamForm
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.journal import Journal, checksums
from tfddpg.envs.adapters.stepper import make_stepper
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.adapters.watchdog import pulse


class GymBatch:
    """Resets an environment in the step that ends its episode, so no transition spans two.

    Args:
        one_series: Share out the episodes that a single environment would play, in turn.
        first: The place of the first of these among the environments of a run.

    Attributes:
        between_episodes: Called after an episode ends and before the next begins.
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
    ) -> None:
        self._envs = envs if isinstance(envs, Subprocesses) else make_stepper(envs, needs)
        self.spec, self.size = self._envs.spec, self._envs.size
        self._seed, self._stream, self._replay, self._one_series = seed, stream, replay, one_series
        self._all, self._first = list(range(self.size)), first
        self._form = TeamForm(self.spec) if self.spec.team else SoloForm(self.spec, self.size)
        self._observations, self._journal = (
            self._form.observations,
            Journal(self._form.actions, self.size),
        )
        self.between_episodes: Callable[[], None] | None = None

    def _reset(self, which: list[int], episodes: list[int]) -> StepResult:
        pairs = [(self._first + i, episode) for i, episode in zip(which, episodes, strict=True)]
        if self._one_series:
            pairs = [(0, episode * self.size + index) for index, episode in pairs]
        seeds = [episode_seed(self._seed, self._stream, *pair) for pair in pairs]
        return pulse.during(self._envs.reset, which, seeds)

    def _begin(self, which: list[int], episodes: list[int]) -> StepResult:
        seen = self._reset(which, episodes)
        self._journal.begin(which, episodes, seen.observation)
        return seen

    def _begin_next(self, which: list[int]) -> StepResult:
        return self._begin(which, [self._journal.episodes[index] + 1 for index in which])

    def reset(self, episode: int = 0) -> Observations:
        """Begin an episode, by default the first, in every environment."""
        return self._observations(self._begin(self._all, [episode] * self.size))

    def step(self, actions: Actions, *, restart: bool = True) -> Step:
        """Advance every environment. Without `restart`, one that ends is left as it is."""
        taken = self._form.flat(actions)
        seen = pulse.during(self._envs.step, self._all, taken)
        self._journal.add(taken, seen.observation)
        observations = final = self._observations(seen)
        if restart and (ended := (seen.terminated | seen.truncated).nonzero()[0].tolist()):
            if self.between_episodes:
                self.between_episodes()
            observations = self._observations(_with_rows(seen, ended, self._begin_next(ended)))
        reward = self._form.reward(seen)
        return Step(
            final, observations, reward, seen.terminated, seen.truncated, seen.extras, seen.infos
        )

    def state(self) -> State:
        """The journal of the episodes in progress."""
        return self._journal.state()

    def resume(self, state: State) -> tuple[Observations, np.ndarray]:
        """Replay the journal. An environment stops at its first difference, and begins anew."""
        journal = self._journal
        journal.restore(state)
        if not self._replay:
            return self._observations(self._begin_next(self._all)), np.ones(self.size, bool)
        seen = self._reset(self._all, journal.episodes)
        lost = np.array(checksums(seen.observation)) != journal.first_checksums
        for begun, actions, expected in journal.steps():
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

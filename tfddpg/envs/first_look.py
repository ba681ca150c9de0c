"""Resetting an environment a few times before a run, to find out what its spaces do not say."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tfddpg.core.errors import RunError
from tfddpg.core.records import Observations, Requirements
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.adapters.forms import StepResult, form_of
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.results import unseeded
from tfddpg.envs.adapters.stepper import VectorStepper, make_stepper
from tfddpg.envs.adapters.watchdog import pulse, silence, watched

#: Where an environment is marked with the number of resets that looks have cost it.
_RESETS = "_tfddpg_looks"


class Look:
    """One environment, reset from seeds that no run uses and that do not depend on the run's."""

    def __init__(self, env: EnvInstance) -> None:
        self._notes = vars(env.unwrapped)
        self._stepper = make_stepper([env], Requirements(state=True))
        self._form = form_of(self._stepper.spec, self._stepper.size)

    def reset(self, number: int, *, seeded: bool = True) -> StepResult:
        """The start of an episode."""
        seed, everyone = episode_seed(0, "look", 0, number), range(self._stepper.size)
        self._notes[_RESETS] = self._notes.get(_RESETS, 0) + 1
        if isinstance(self._stepper, VectorStepper):
            pulse.during(self._stepper.rows.reset_all, seed)
        return pulse.during(self._stepper.reset, everyone, [seed if seeded else unseeded(seed)])

    def observations(self, seen: StepResult) -> Observations:
        """The same by group."""
        return self._form.observations(seen)


@contextmanager
def looking(env: EnvInstance, seconds: float | None) -> Iterator[Look]:
    """A look that wrappers learn nothing from. If the environment fails, the look just ends.

    The run then meets the same fault, and reports it with its step.
    """
    statistics = Statistics(env)
    try:
        with watched(seconds), statistics.frozen({}):
            yield Look(env)
    except Exception as error:
        if isinstance(error, RunError) and seconds and silence(seconds) in str(error):
            raise RunError(f"Stopped before the first step: {error}.") from None


def keep_level(envs: Sequence[EnvInstance], seconds: float | None) -> None:
    """Reset the other copies as often as the first, or a lead would hide that they play alike."""
    count = vars(envs[0].unwrapped).pop(_RESETS, 0)
    for env in envs[1:] if count else ():
        with looking(env, seconds) as look:
            for number in range(count):
                look.reset(number)

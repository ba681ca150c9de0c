"""Resetting an environment a few times before a run, to find out what its spaces do not say."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.core.records import Observations, Requirements
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.adapters.forms import StepResult, form_of
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.layers import is_standard, wrappers_of
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.results import unseeded
from tfddpg.envs.adapters.stepper import VectorStepper, make_stepper
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.adapters.watchdog import pulse, silence, watched
from tfddpg.envs.random_play import Turn, random_player
from tfddpg.envs.source import tensor_form

#: A value that moves the same way by chance in this many trials is one in two thousand million.
_TRIALS = 32


class Look:
    """One environment, reset from seeds that no run uses and that do not depend on the run's."""

    def __init__(self, env: EnvInstance) -> None:
        self._stepper = make_stepper([env], Requirements(state=True))
        self._form = form_of(self._stepper.spec, self._stepper.size)

    def reset(self, number: int, *, seeded: bool = True) -> StepResult:
        """The start of an episode."""
        seed, everyone = episode_seed(0, "look", 0, number), range(self._stepper.size)
        if isinstance(self._stepper, VectorStepper):
            pulse.during(self._stepper.rows.reset_all, seed)
        return pulse.during(self._stepper.reset, everyone, [seed if seeded else unseeded(seed)])

    def observations(self, seen: StepResult) -> Observations:
        """The same by group."""
        return self._form.observations(seen)

    def step(self, seen: StepResult) -> None:
        """Take one random, legal action."""
        spec = self._stepper.spec
        turn = Turn(self.observations(seen), np.zeros(1, int), 0, np.ones((1, 1), bool))
        pulse.during(self._stepper.step, [0], self._form.flat(random_player(spec, 0)(turn)))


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


def own_layers(env: EnvInstance) -> list[Any]:
    """The bare environment and its wrappers, apart from those that are known to behave."""
    if isinstance(env, VectorView) or tensor_form(env):
        return []
    return [layer for layer in (*wrappers_of(env), env.unwrapped) if not is_standard(layer)]


def _branches_on_a_seed(layer: Any) -> bool:
    for kind in type(layer).__mro__:
        with suppress(OSError, TypeError):  # it has no source
            own = not kind.__module__.startswith(("gymnasium.", "pettingzoo."))
            if own and re.search(r"\bif\b.*\bseed\b", inspect.getsource(kind)):
                return True
    return False


def _numbers(seen: StepResult, layers: list[Any]) -> dict[str, np.ndarray]:
    """All that shows where an environment stands: what it gave, and its own plain numbers."""
    numbers = {f"observation {name}": x.astype(np.float64) for name, x in seen.observation.items()}
    info = seen.infos[0] if isinstance(seen.infos[0], dict) else {}
    for place, named in enumerate([info, *map(vars, layers)]):
        for name, value in named.items():
            if isinstance(value, int | float | np.number) and "seed" not in str(name):
                numbers[f"{place} {name}"] = np.array(float(value))
    return numbers


def rewinds(env: EnvInstance, seconds: float | None) -> bool:
    """Whether a seed takes the environment back to the start of its data.

    Such an environment has a value that moves on with a reset that has no seed, and moves back with
    a seed, whatever the seed is. Most others are cleared by two resets. A step is taken in between
    only if the code treats a seed specially, since the data may move on with the steps.
    """
    if not (layers := own_layers(env)):
        return False
    steps, ways = any(map(_branches_on_a_seed, layers)), None
    with looking(env, seconds) as look:
        start = _numbers(seen := look.reset(0), layers)
        for trial in range(_TRIALS):
            if steps:
                look.step(seen)
            later = _numbers(look.reset(trial, seeded=False), layers)
            ways = _agreeing(ways, start, later)
            if not ways or not (
                ways := _agreeing(ways, _numbers(look.reset(trial), layers), later)
            ):
                return False
            start = _numbers(seen := look.reset(trial + 1), layers)
        return True
    return False


def _agreeing(
    ways: dict[str, np.ndarray] | None, start: dict[str, np.ndarray], later: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The directions in which values have moved every time so far. Others are 0 or left out."""
    kept = {}
    for name in start.keys() & later.keys() & (start if ways is None else ways).keys():
        way = (later[name] > start[name]).astype(int) - (later[name] < start[name])
        kept[name] = way if ways is None else np.where(way == ways[name], way, 0)
    return {name: way for name, way in kept.items() if way.any()}

"""What a callback is given, and the state that it may keep."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.records import TASK_REWARD_KEY, State
from tfddpg.run.collect.episodes import Episode
from tfddpg.run.evaluate.results import Evaluation
from tfddpg.run.trained import TrainedAgent
from tfddpg.storage.log import Log


class CallbackMemory:
    """What a run's callbacks leave behind them: their `state`, and points in the log."""

    def __init__(self, log: Log) -> None:
        self.values: dict[str, Any] = {}
        self._log, self._has_logged, self._has_warned = log, False, False

    @property
    def in_use(self) -> bool:
        """Whether a checkpoint must wait for the callbacks, so that it holds what they did."""
        return self._has_logged or bool(self.values)

    def log(self, step: int, tag: str, value: Any) -> None:
        """Add a point to a curve."""
        number = np.asarray(value)
        if not (isinstance(tag, str) and tag and number.size == 1 and number.dtype.kind in "fiub"):
            raise InputError(
                f"progress.log needs a tag and one number, but got {brief(tag)} and {brief(value)}."
            )
        self._has_logged = True
        self._log.scalars(step, {tag: float(number.item())})

    def report_missing_infos(self) -> None:
        """Say once why the infos are empty."""
        if not self._has_warned:
            self._has_warned = True
            notice(
                "with Ray workers or an environment in TensorFlow, progress.infos holds only the "
                "keys that log_info names."
            )

    def state(self) -> State:
        """The arrays by their names, and the rest as JSON text."""
        arrays = {k: x for k, x in self.values.items() if isinstance(x, np.ndarray)}
        plain = {k: x for k, x in self.values.items() if k not in arrays}
        for name, value in self.values.items():
            fits = value.dtype.kind in "fiub" if name in arrays else _is_plain(value)
            if not (fits and isinstance(name, str)):
                raise InputError(
                    "progress.state can keep, under text keys, NumPy arrays of numbers, and "
                    "numbers, text, None, lists and dicts of those with text keys, but "
                    f"{brief(name)} is {brief(value)}. Convert it."
                )
        return State(arrays, {"values": json.dumps(plain, default=np.generic.item)})

    def restore(self, state: State) -> None:
        """Go on from `state`, which is empty if the run kept none."""
        self.values = json.loads(state.meta.get("values", "{}"))
        self.values |= {name: array.copy() for name, array in state.arrays.items()}


def _is_plain(value: Any) -> bool:
    """Whether JSON gives it back as it was."""
    if type(value) is dict:
        return all(isinstance(key, str) and _is_plain(x) for key, x in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or isinstance(
        value, int | float | str | np.integer | np.floating | np.bool_
    )


class _Fields(NamedTuple):
    time_step: int
    episodes: list[Episode]  # the training episodes that ended in this iteration
    metrics: dict[str, float]  # losses and speed by tag, in iterations that logged them
    evaluation: Evaluation | None  # in iterations that evaluated
    agent: TrainedAgent


class Progress(_Fields):
    """What a callback is given after each iteration. As a tuple, it is its five fields."""

    _memory: CallbackMemory
    _infos: list[Any]

    def attach(self, memory: CallbackMemory, infos: list[Any]) -> "Progress":
        """Give it the rest. `infos` is what `Episodes` kept of the iteration."""
        self._memory, self._infos = memory, infos
        return self

    @property
    def state(self) -> dict[str, Any]:
        """A dict that is saved with each checkpoint, and comes back when the run resumes."""
        return self._memory.values

    def log(self, tag: str, value: float) -> None:
        """Plot a number in TensorBoard, at this step."""
        self._memory.log(self.time_step, tag, value)

    @cached_property
    def infos(self) -> list[dict[str, Any]]:
        """The `info` of each step of this iteration, by time and then by environment."""
        infos: list[Mapping[str, Any]] = []
        for kept in self._infos:
            if isinstance(kept, int):
                infos += [{}] * kept
            else:
                infos += kept if isinstance(kept, list) else self._from_numbers(*kept)
        return [{k: x for k, x in info.items() if k != TASK_REWARD_KEY} for info in infos]

    def _from_numbers(self, extras: Mapping[str, np.ndarray], count: int) -> list[dict[str, Any]]:
        if not extras:
            self._memory.report_missing_infos()
        columns = {key: values.ravel().tolist() for key, values in extras.items()}
        return [{k: x[i] for k, x in columns.items() if x[i] == x[i]} for i in range(count)]


#: Returning False ends the run, with a checkpoint.
Callback = Callable[[Progress], bool | None]

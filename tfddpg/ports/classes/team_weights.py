"""One agent's tensors among a team's stacked ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import State
from tfddpg.core.spaces import Arrays
from tfddpg.nn.weights import Variables, VariableState, first_misfit
from tfddpg.ports.classes.arguments import numbers
from tfddpg.ports.classes.team_arguments import GROUP


class AgentTensors:
    """Their names hold neither the agent nor the network, so one agent's fit another's."""

    def __init__(self, variables: Variables, agent: int) -> None:
        self._all, self._names = VariableState(variables), {}
        for name in self._all.state().arrays:
            path = name.removeprefix(f"{GROUP}/").split("/")[1:]
            if str(agent) in path or not any(map(str.isdigit, path)):
                self._names["/".join(part for part in path if not part.isdigit())] = name

    def read(self) -> Arrays:
        """A copy, by name."""
        arrays = self._all.state().arrays
        return {own: arrays[name] for own, name in self._names.items()}

    def checked(self, given: Any) -> Arrays:
        """Raises `InputError` unless these have the names and shapes of what `read` gives."""
        if not isinstance(given, Mapping):
            raise InputError(f"load_state_dict needs what state_dict gave, but got {brief(given)}.")
        needed = {name: x.shape for name, x in self.read().items()}
        if misfit := first_misfit(needed, {name: np.shape(x) for name, x in given.items()}):
            raise InputError(
                "load_state_dict needs the names and shapes that state_dict gives, but {} is {} "
                "there and {} in what was given.".format(*misfit)
            )
        return {name: numbers(given[name], shape, name) for name, shape in needed.items()}

    def write(self, arrays: Arrays) -> None:
        """Replace them by `checked` ones, and leave the other agents' as they are."""
        new = {name: arrays[own] for own, name in self._names.items()}
        self._all.restore(State(self._all.state().arrays | new))

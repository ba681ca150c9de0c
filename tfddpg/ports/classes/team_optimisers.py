"""One agent's share of a team's stacked Adam, with the members of a PyTorch optimiser."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import under
from tfddpg.nn.optimiser import Adam
from tfddpg.ports.classes.arguments import numbers
from tfddpg.ports.classes.team_weights import AgentTensors
from tfddpg.runtime.backend import tf

_MOMENTS = "mean", "square"


class Rates:
    """The learning rate of each network in a stack, as a factor on the configured one."""

    def __init__(self, adam: Adam, configured: float) -> None:
        self.adam, self.configured = adam, configured
        self.factors = tf.Variable(tf.ones(adam.variables["steps"].shape), trainable=False)
        adam.factors.append(self.factors)


def _set(variable: tf.Variable, agent: int, value: Any) -> None:
    variable.assign(tf.where(_mask(variable, agent), tf.cast(value, variable.dtype), variable))


def _mask(variable: tf.Variable, agent: int) -> Any:
    """Agents that share a network have one number between them."""
    return np.arange(variable.shape[0]) == agent if variable.shape.rank else True


def _get(variable: tf.Variable, agent: int) -> Any:
    return np.asarray(variable.numpy())[_mask(variable, agent)].item()


class _ParamGroup(dict[str, float]):
    """A dict whose `lr` is passed on when it is written."""

    def __init__(self, owner: "OneOptimiser") -> None:
        super().__init__(lr=owner.learning_rate)
        self._owner = owner

    def __setitem__(self, name: str, value: float) -> None:
        if name != "lr":
            raise InputError(f"Of an optimiser's param_groups, only lr can be set, not {name!r}.")
        self._owner.learning_rate = value
        super().__setitem__(name, value)


class OneOptimiser:
    """The Adam of one agent's actor or critic."""

    def __init__(self, rates: Rates, agent: int) -> None:
        self._rates, self._agent, variables = rates, agent, rates.adam.variables
        self._steps = variables["steps"]
        self._moments = {kind: AgentTensors(under(kind, variables), agent) for kind in _MOMENTS}

    @property
    def learning_rate(self) -> float:
        """It can be set, and is saved with the run. Any `lr_schedule` multiplies it."""
        return float(self._rates.configured * _get(self._rates.factors, self._agent))

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        if (rate := float(numbers(value, (), "The learning rate"))) < 0:
            raise InputError(f"A learning rate cannot be negative, but is {value}.")
        _set(self._rates.factors, self._agent, rate / self._rates.configured)

    @property
    def param_groups(self) -> list[dict[str, float]]:
        """One group, whose `lr` is the same rate."""
        return [_ParamGroup(self)]

    def state_dict(self) -> dict[str, Any]:
        """A copy of the rate, the number of `steps`, and each weight's `mean` and `square`."""
        moments = {kind: own.read() for kind, own in self._moments.items()}
        state = {"steps": _get(self._steps, self._agent), **moments}
        return {"state": state, "param_groups": [{"lr": self.learning_rate}]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take what any agent's `state_dict` gave. If a part does not fit, nothing changes."""
        try:
            state, rate = state_dict["state"], state_dict["param_groups"][0]["lr"]
            steps, moments = int(state["steps"]), {kind: state[kind] for kind in _MOMENTS}
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"load_state_dict needs what an optimiser's state_dict gave, but got "
                f"{brief(state_dict)}."
            ) from None
        moments = {kind: self._moments[kind].checked(x) for kind, x in moments.items()}
        self.learning_rate = rate
        _set(self._steps, self._agent, steps)
        for kind, arrays in moments.items():
            self._moments[kind].write(arrays)

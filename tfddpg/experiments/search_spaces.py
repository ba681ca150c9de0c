"""The settings that tuning varies, and over what."""

import json
from collections.abc import Mapping
from typing import Any, Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import model_validator

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief
from tfddpg.core.settings import Settings, setting


class _Range(Settings):
    low: float = setting(..., "The least value.")
    high: float = setting(..., "The greatest value.")
    log: bool = setting(False, "Draw its logarithm evenly.")

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log also above 0.")
        return self


class Space:
    """By setting, a list of choices, or `low`, `high` and `log`. Whole bounds draw integers."""

    def __init__(self, given: Mapping[str, Any], config: AlgorithmConfig) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        for name, values in given.items():
            try:
                self.distributions[name], extremes = _distribution(name, values, config)
                for value in extremes:
                    config.layered(config.to_json(), {name: value})
            except InputError as error:
                raise InputError(
                    f"In the search space, {brief(name)} will not do. {error}"
                ) from None
        if not self.distributions:
            raise InputError("The search space is empty. Give --space a file with some settings.")

    def settings(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Optuna's parameters as settings. It holds choices as JSON text."""
        return {name: json.loads(x) if isinstance(x, str) else x for name, x in params.items()}

    def params(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The inverse, for those values that lie inside the space."""
        params: dict[str, Any] = {}
        for name, own in self.distributions.items():
            value = settings.get(name)
            if isinstance(own, FloatDistribution | IntDistribution):
                if isinstance(value, int | float) and own.low <= value <= own.high:
                    params[name] = value
            elif isinstance(own, CategoricalDistribution):
                for choice in own.choices:
                    if json.loads(str(choice)) == value:
                        params[name] = choice
        return params


def _distribution(
    name: str, values: Any, config: AlgorithmConfig
) -> tuple[BaseDistribution, list[Any]]:
    if name in ("seed", "steps", "eval_every", "eval_episodes"):
        raise InputError("It decides how trials are compared, so give it one value with --set.")
    if isinstance(values, list) and values:
        return CategoricalDistribution(list(dict.fromkeys(map(json.dumps, values)))), values
    if not isinstance(values, Mapping):
        raise InputError(f"It needs a list of choices, or low and high, but has {brief(values)}.")
    span, field = _Range(**values), type(config).model_fields.get(name)
    whole = all(isinstance(values[end], int) for end in ("low", "high"))
    if whole and not (field and "float" in str(field.annotation)):
        low, high = values["low"], values["high"]
        return IntDistribution(low, high, span.log), [low, high]
    return FloatDistribution(span.low, span.high, span.log), [span.low, span.high]

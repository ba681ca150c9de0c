"""The settings that tuning varies, and over what."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import model_validator

from tfddpg.core.arguments import ARGUMENT_SETTINGS, encode
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief
from tfddpg.core.limits import require_within_limits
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
        for name, values in _by_dotted_name(given):
            try:
                self.distributions[name], extremes = _distribution(name, values, config)
                for value in extremes:
                    require_within_limits(config.layered(config.to_json(), {name: value}))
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


def _by_dotted_name(given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML nests `env_kwargs.size = [4, 8]`, and in YAML people do."""
    for name, values in given.items():
        if name == "env_kwargs" and isinstance(values, Mapping):
            yield from ((f"{name}.{inner}", own) for inner, own in values.items())
        else:
            yield name, values


def _distribution(
    name: str, values: Any, config: AlgorithmConfig
) -> tuple[BaseDistribution, list[Any]]:
    if name in ("seed", "steps", "eval_every", "eval_episodes"):
        raise InputError("It decides how trials are compared, so give it one value with --set.")
    if isinstance(values, list) and values:
        plain = encode(values, name) if name.startswith(ARGUMENT_SETTINGS) else values
        return CategoricalDistribution(list(dict.fromkeys(map(json.dumps, plain)))), values
    if not isinstance(values, Mapping):
        raise InputError(
            f"It needs a list of choices in brackets, or low and high, but has {brief(values)}."
        )
    if not {"low", "high"} <= values.keys() <= _Range.model_fields.keys():
        raise InputError(
            "A range has low, high and perhaps log, as in {low: 1e-4, high: 1e-2, log: true}, but "
            f"this has {brief(list(values))}."
        )
    span, ends = _Range(**values), [values["low"], values["high"]]
    if name in type(config).model_fields:  # its type decides, so that 1e3 may bound a count
        ends = [getattr(config.layered(config.to_json(), {name: end}), name) for end in ends]
        ends = [end[0] if isinstance(end, tuple) else end for end in ends]
    if all(type(end) is int for end in ends):
        return IntDistribution(ends[0], ends[1], span.log), ends
    return FloatDistribution(span.low, span.high, span.log), [span.low, span.high]

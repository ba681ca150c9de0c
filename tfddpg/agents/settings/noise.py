"""The size of the noise with which deterministic actors explore."""

import re
from typing import Annotated, Any

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from tfddpg.core.errors import InputError
from tfddpg.core.numbers import one_or_several
from tfddpg.core.settings import Schedule, Settings, setting


def _one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*\d+,\d+\s*", value):
        raise ValueError(one_or_several(value.strip()))
    try:
        return validate(value.split(",") if isinstance(value, str) and "," in value else value)
    except ValidationError:
        raise ValueError(
            "input should be a number from 0, or a list of one for each action dimension"
        ) from None


_Sigma = Annotated[float, Field(ge=0)]
Sigmas = Annotated[_Sigma | tuple[_Sigma, ...], WrapValidator(_one_message)]


class NoiseSettings(Settings):
    """What DDPG, TD3 and MADDPG add to continuous actions."""

    noise_sigma: Sigmas = setting(
        0.2,
        "Standard deviation of each step's noise, on continuous actions scaled to [-1, 1]. A list "
        "gives each action dimension its own.",
    )
    noise_schedule: Schedule = setting(
        "constant", "A schedule that multiplies noise_sigma, in the form of lr_schedule."
    )

    def check_noise(self, dimensions: int, whose: str) -> None:
        """Refuse a list of the wrong length."""
        if isinstance(self.noise_sigma, tuple) and len(self.noise_sigma) != dimensions:
            raise InputError(
                f"noise_sigma needs a value for each of the {dimensions} continuous action "
                f"dimensions of {whose}, but has {len(self.noise_sigma)}: "
                f"{list(self.noise_sigma)}. Give {dimensions}, or one number for all."
            )

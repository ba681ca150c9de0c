"""Reading what an environment returns. What does not fit raises `BadValueError`."""

from typing import Any

import numpy as np

from tfddpg.core.errors import brief
from tfddpg.core.records import COST_KEY, OUTCOME_KEY
from tfddpg.core.spaces import FLOAT32_MAX, BadValueError
from tfddpg.envs.adapters.reseeding import reset_env


def reset_result(env: Any, seed: int) -> tuple[Any, ...]:
    """Reset, and read the result."""
    try:
        result = reset_env(env, seed)
    except TypeError as error:
        if "reset() got an unexpected keyword" not in str(error):
            raise
        raise BadValueError(
            "reset() must take a seed: def reset(self, *, seed=None, options=None)"
        ) from None
    return read_reset(result)


def read_reset(result: Any) -> tuple[Any, ...]:
    """The result of a reset, in the form of a step's."""
    if not isinstance(result, tuple) or len(result) != 2:
        raise BadValueError(f"reset() should give (observation, info), but gave {brief(result)}")
    return result[0], 0.0, False, False, result[1]


def step_result(result: Any) -> tuple[Any, ...]:
    """The five values of a step. Safety-Gymnasium has a sixth, which goes into `info`."""
    if isinstance(result, tuple) and len(result) == 6 and isinstance(result[5], dict):
        return *result[:2], *result[3:5], {**result[5], COST_KEY: result[2]}
    if not isinstance(result, tuple) or len(result) != 5:
        raise BadValueError(
            "step() should give (observation, reward, terminated, truncated, info), but gave "
            + (f"{len(result)} values" if isinstance(result, tuple) else brief(result))
        )
    return result


def _number(value: Any) -> float | None:
    if isinstance(value, float | int):
        return float(value)
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return float(array.item()) if array.size == 1 and array.dtype.kind in "fiub" else None


def read_reward(value: Any) -> float:
    """One finite number."""
    number = value if type(value) is float else _number(value)
    if number is None:
        raise BadValueError(f"reward should be one number, but is {brief(value)}")
    if not abs(number) <= FLOAT32_MAX:
        raise BadValueError(
            f"reward should be finite, but is {'NaN' if np.isnan(number) else number}"
        )
    return number


def is_vector(reward: Any) -> bool:
    """Whether it has several parts, which a wrapper may yet make one number of."""
    return isinstance(reward, np.ndarray | list | tuple) and np.size(reward) > 1


def read_flag(value: Any, what: str) -> bool:
    """`terminated` or `truncated`."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    number = _number(value)
    if number not in (0, 1):
        raise BadValueError(f"{what} should be true or false, but is {brief(value)}")
    return bool(number)


def read_extra(info: Any, key: str) -> float:
    """A number from `info`, or NaN if it has none under that key."""
    number = _number(info[key]) if isinstance(info, dict) and key in info else None
    return np.nan if number is None else number


_OUTCOMES = {"win": 1.0, "draw": 0.0, "loss": -1.0}


def read_outcome(info: Any) -> float:
    """How the game ended for the agent whose `info` this is, or NaN if it does not say."""
    given = info.get(OUTCOME_KEY) if isinstance(info, dict) else None
    if given is None:
        return np.nan
    number = _OUTCOMES.get(given) if isinstance(given, str) else _number(given)
    if number is None or np.isinf(number):
        raise BadValueError(
            f"info[{OUTCOME_KEY!r}] should be that agent's own result, as win, draw or loss, or as "
            f"a number that is above 0 for a win, but is {brief(given)}"
        )
    return number

"""The `wrappers` setting: finding each one, applying it, and keeping the task's own reward."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.records import TASK_REWARD_KEY
from tfddpg.core.wrapper_setting import Wrapper, name_and_arguments
from tfddpg.envs.adapters.layers import wrappers_of
from tfddpg.envs.adapters.normalising import reward_normalisers
from tfddpg.envs.adapters.results import is_vector, read_reward, step_result
from tfddpg.envs.references import load_callable, missing_package

GymEnv = gym.Env[Any, Any]

_REFUSED = {
    "RecordVideo": "every environment would write to one folder. Use video_every or eval --video",
}


def _gymnasiums() -> dict[str, Any]:
    """Those that `import gymnasium` has loaded, so that finding one imports nothing."""
    found = vars(gym.wrappers).items()
    return {name: x for name, x in found if isinstance(x, type) and issubclass(x, gym.Wrapper)}


def _short(name: str) -> str:
    return name.removeprefix("gymnasium.wrappers.").removeprefix("gymnasium.wrappers:")


def users_own(wrappers: Sequence[Wrapper]) -> list[str]:
    """The names of those that are not Gymnasium's."""
    names = [name_and_arguments(wrapper)[0] for wrapper in wrappers]
    return [name for name in names if _short(name) not in _gymnasiums()]


def without_folders(wrappers: Sequence[Wrapper]) -> list[tuple[str, dict[str, Any]]]:
    """What two lists have alike if they name the same wrappers from different directories."""
    pairs = map(name_and_arguments, wrappers)
    return [(Path(_short(name)).name, arguments) for name, arguments in pairs]


def _find(name: str) -> Callable[..., Any]:
    known, short = _gymnasiums(), _short(name)
    if short in _REFUSED:
        raise InputError(f"wrappers cannot hold {short}: {_REFUSED[short]} instead.")
    if short not in known and ":" not in short:
        raise InputError(
            f"Unknown wrapper {brief(name)}.{suggestion(short.rpartition('.')[2], known)} Name a "
            "class in gymnasium.wrappers, or your own as file.py:Class or module:Class."
        )
    found: Callable[..., Any] = known.get(short) or load_callable(name)
    return found


def _as_annotated(wrapper: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A settings file has only lists, where a wrapper may insist on a tuple or an array."""
    parameters, given = inspect.signature(wrapper).parameters, dict(arguments)
    for name in given.keys() & parameters.keys():
        kind = str(parameters[name].annotation).lower()
        if kind.removeprefix("typing.").removeprefix("collections.abc.").startswith("callable"):
            raise TypeError(f"{name} must be a function, so write a wrapper of your own around it")
        if isinstance(given[name], list) and "ndarray" in kind:
            given[name] = np.array(given[name], np.float32)
        elif isinstance(given[name], list) and "tuple" in kind:
            given[name] = tuple(given[name])
    return given


def _wrap(env: GymEnv, name: str, arguments: Mapping[str, Any]) -> GymEnv:
    wrapper = _find(name)
    try:
        wrapped = wrapper(env, **_as_annotated(wrapper, arguments))
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        raise InputError(missing_package(f"The wrapper {name}", error)) from None
    except Exception as error:  # each has its own way of refusing, often a bare assert
        needs_drawing = "Render" in name and env.render_mode is None
        raise InputError(
            f"The wrapper {name} refused the arguments {brief(dict(arguments))} or the environment "
            f"({type(error).__name__}: {str(error)[:300]}). "
            + (
                "Set env_kwargs.render_mode=rgb_array."
                if needs_drawing
                else f'Give arguments as --set "wrappers=[{{{name}: {{NAME: VALUE}}}}]".'
            )
        ) from None
    if not isinstance(wrapped, gym.Env):
        raise InputError(
            f"The wrapper {name} should give a gymnasium.Env, but gave {brief(wrapped)}."
        )
    return wrapped


class FiveValues(gym.Wrapper[Any, Any, Any, Any]):
    """Lies beneath one of Gymnasium's, which cannot take the six of Safety-Gymnasium's step."""

    def reset(self, **arguments: Any) -> Any:
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        return step_result(self.env.step(action))


class RewardTally(gym.Wrapper[Any, Any, Any, Any]):
    """Sums what is paid beneath some wrappers, however often they step it. A vector sums to NaN.

    Args:
        is_base: Whether it lies beneath the setting `wrappers`.
    """

    def __init__(self, env: GymEnv, *, is_base: bool = False) -> None:
        super().__init__(env)
        self.is_base, self.unreported = is_base, 0.0

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self.unreported = 0.0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        result = step_result(self.env.step(action))
        self.unreported += math.nan if is_vector(result[1]) else read_reward(result[1])
        return result


class RewardReport(gym.Wrapper[Any, Any, Any, Any]):
    """Lies above all wrappers, and puts the innermost reward that is one number into `info`."""

    def __init__(self, env: GymEnv) -> None:
        super().__init__(env)
        self.tfddpg_extras = (TASK_REWARD_KEY,)
        self._tallies = [layer for layer in wrappers_of(env) if isinstance(layer, RewardTally)]

    def step(self, action: Any) -> Any:
        *result, info = step_result(self.env.step(action))
        paid = result[1]
        for tally in self._tallies:
            paid = paid if math.isnan(tally.unreported) else tally.unreported
            tally.unreported = 0.0
        return *result, {**(info or {}), TASK_REWARD_KEY: paid}


class TaskReward(gym.Wrapper[Any, Any, Any, Any]):
    """Lies above a `RewardReport`, and pays what reports show."""

    def step(self, action: Any) -> Any:
        seen, _, ended, cut, info = self.env.step(action)
        return seen, info[TASK_REWARD_KEY], ended, cut, info


def wrapped(
    env: GymEnv, wrappers: Sequence[Any], ours: Sequence[Callable[[GymEnv], GymEnv]] = ()
) -> GymEnv:
    """The environment inside the `wrappers`, of which the first is innermost, and then `ours`.

    Reports show the reward from beneath those, and from beneath any that normalises rewards.
    """
    outer = RewardTally(env, is_base=True) if wrappers or ours else env
    for wrapper in wrappers:
        outer = _wrap(outer, *name_and_arguments(wrapper))
    for own in ours:
        outer = own(outer)
    normalisers = reward_normalisers(outer)
    for layer in normalisers:
        if not isinstance(layer.env, RewardTally):
            layer.env = RewardTally(layer.env)
    return outer if outer is env and not normalisers else RewardReport(outer)

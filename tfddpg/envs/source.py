"""From what a user calls an environment to a way of making it."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

import tfddpg.envs.builtin  # noqa: F401
from tfddpg.core.errors import InputError, brief, suggestion

GymEnv = gym.Env[Any, Any]
EnvLike = str | GymEnv | Callable[..., GymEnv]

_FORMS = "a Gymnasium id, module:callable or file.py:callable"
#: Wrappers that leave the task as it is, and the time limit, which is described by its length.
_BYSTANDERS = {
    *("PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "Monitor", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
}
_EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "ale_py": "atari", "pygame": "render"}


def is_registered(name: str) -> bool:
    """Whether a name can be made without importing anything that the name itself points to."""
    return name in gym.registry


class EnvSource:
    """An id, a reference to code, a function, or one environment that already exists.

    Attributes:
        reference: The text that names it, with a file's folder left out. None for an object.
        typed: That text as it was given.
        single: Whether there is just one instance, which belongs to the caller.
    """

    def __init__(self, env: EnvLike) -> None:
        self.reference: str | None = None
        self.typed = env if isinstance(env, str) else None
        self.single = not isinstance(env, str) and not callable(env)
        self._make: Callable[..., Any]
        if isinstance(env, str):
            self.reference, self._make = _resolve(env)
        elif callable(env):
            self._make = env
        else:
            self._make = lambda: env

    def make(self, kwargs: Mapping[str, Any], max_episode_steps: int | None) -> GymEnv:
        """One environment."""
        name = self.reference or "the environment"
        if self.single and kwargs:
            raise InputError(
                "env_kwargs needs an id or a function to pass the arguments to, but got an "
                "environment that is already made. Pass its class or a function instead."
            )
        by_id = isinstance(self._make, partial) and self._make.func is _make_by_id
        limit = {"max_episode_steps": max_episode_steps} if by_id and max_episode_steps else {}
        try:
            env = self._make(**{**kwargs, **limit})
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(_missing_package(name, error)) from None
        except (TypeError, ValueError) as error:
            if not kwargs and "required positional" not in str(error):
                raise
            raise InputError(
                f"Cannot make {name} with env_kwargs {brief(dict(kwargs))}: "
                f"{str(error).partition(' was raised from')[0]}. Set them as env_kwargs.NAME=VALUE."
            ) from None
        _check_kind(env, name)
        if max_episode_steps and not by_id:
            if (own := _time_limit(env)) and own < max_episode_steps:
                raise InputError(
                    f"max_episode_steps={max_episode_steps} cannot lengthen the limit of {own} "
                    f"steps inside {name}. Change the limit where you make the environment."
                )
            env = gym.wrappers.TimeLimit(env, max_episode_steps)
        made: GymEnv = env
        return made


def name_of(env: GymEnv) -> str:
    """An environment's id, or else its class."""
    inner = env.unwrapped
    return inner.spec.id if inner.spec else type(inner).__name__


def make_up_of(env: GymEnv) -> str:
    """What tells two environments of one name apart: arguments, wrappers and the time limit."""
    parts, spec = [name_of(env)], env.unwrapped.spec
    if spec:
        usual = gym.registry[spec.id].kwargs if is_registered(spec.id) else {}
        for key, value in sorted(spec.kwargs.items()):
            plain = isinstance(value, str | int | float) and key != "render_mode"
            if plain and value != usual.get(key):
                parts.append(f"{key}={value!r}")
    names = [type(wrapper).__name__ for wrapper in _wrappers(env)]
    parts += [name for name in names if name not in _BYSTANDERS]
    if limit := _time_limit(env):
        parts.append(f"{limit} steps")
    return ", ".join(parts)


def _wrappers(env: GymEnv) -> Iterator[GymEnv]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _time_limit(env: GymEnv) -> int | None:
    limits = (w._max_episode_steps for w in _wrappers(env) if type(w) is gym.wrappers.TimeLimit)
    return min(limits, default=None)


def _check_kind(env: Any, name: str) -> None:
    if isinstance(env, gym.vector.VectorEnv):
        raise InputError(
            f"Expected one environment, but {name} is a vector of them. Pass an id or a function "
            "that makes one, and set num_envs: each episode needs its own reset seed."
        )
    if hasattr(env, "possible_agents"):
        raise InputError(
            f"Expected a single-agent Gymnasium environment, but {name} has several agents."
        )
    if not isinstance(env, gym.Env):
        raise InputError(
            f"Expected a gymnasium.Env, but got {brief(env)} for {name}. Subclass gymnasium.Env; "
            "an old Gym environment needs the `shimmy` wrapper."
        )
    for space in ("observation_space", "action_space"):
        if getattr(env, space, None) is None:
            raise InputError(f"{name} has no {space}. Set self.{space} in its constructor.")


def _missing_package(name: str, error: Exception) -> str:
    said = str(error).lower()
    extra = next((extra for package, extra in _EXTRAS.items() if package in said), None)
    if extra is None:
        return f"{name} needs a package that is not installed: {error}"
    return f'{name} needs the {extra} extra. In the tfddpg checkout, run: pip install ".[{extra}]"'


def _make_by_id(env_id: str, **kwargs: Any) -> GymEnv:
    return gym.make(env_id, **{"disable_env_checker": True, **kwargs})


def _resolve(text: str) -> tuple[str, Callable[..., Any]]:
    home, colon, name = text.rpartition(":")
    if not colon:
        if text.endswith(".py"):
            raise InputError(f"Name the class or function in the file too, as in {text}:MyEnv.")
        if not is_registered(text):
            raise InputError(
                f"Unknown environment {brief(text)}.{suggestion(text, gym.registry)} "
                f"Give {_FORMS}; `tfddpg envs` lists the ids."
            )
        return text, partial(_make_by_id, text)
    module = _load_file(Path(home)) if home.endswith(".py") else _load_module(home)
    reference = f"{Path(home).name}:{name}"
    if callable(getattr(module, name, None)):
        return reference, getattr(module, name)
    if is_registered(name):
        return reference, partial(_make_by_id, name)
    known = [key for key, value in vars(module).items() if callable(value)]
    raise InputError(
        f"{home} has no callable {brief(name)}, and registers no environment of that id."
        f"{suggestion(name, [*known, *gym.registry])}"
    )


def _load_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"Expected {_FORMS}, but {brief(name)} is no module name or .py file.")
    if os.getcwd() not in sys.path:  # a console script, unlike `python -m`, leaves it out
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(_missing_package(name, error)) from None


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give its path from the working directory.")
    path = path.resolve()
    name = f"_tfddpg_env_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        if str(path.parent) not in sys.path:  # so that it can import its neighbours
            sys.path.append(str(path.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException as error:
            del sys.modules[name]
            if isinstance(error, ModuleNotFoundError):
                raise InputError(_missing_package(path.name, error)) from None
            raise
    return sys.modules[name]

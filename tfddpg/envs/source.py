"""From what a user calls an environment to a way of making it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import pettingzoo
from pettingzoo.env_registry.exceptions import FailedToImport

import tfddpg.envs.builtin  # noqa: F401
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.envs.adapters.instance import EnvInstance, GymEnv
from tfddpg.envs.adapters.layers import IDLE, wrappers_of
from tfddpg.envs.adapters.repeat import ActionRepeat
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.adapters.wrappers import FiveValues
from tfddpg.envs.integrations import openspiel
from tfddpg.envs.jax import making as jax_envs
from tfddpg.envs.providers import import_provider, provider_of, require_provider
from tfddpg.envs.references import load_home, missing_package
from tfddpg.envs.tensor.env import GymView, TensorFlowEnv
from tfddpg.envs.tensor.game import GameView
from tfddpg.envs.tensor.team import TensorFlowTeam, ZooView

_Object: TypeAlias = (
    GymEnv | gym.vector.VectorEnv | pettingzoo.ParallelEnv | pettingzoo.AECEnv | TensorFlowEnv
)
EnvLike: TypeAlias = str | _Object | Callable[..., _Object]

_FORMS = "a Gymnasium or PettingZoo id, module:callable or file.py:callable"

#: The ids that begin so are made by their library, and not through a registry.
_BY_PREFIX = openspiel.PREFIX, *jax_envs.PREFIXES
#: Without a render mode, pistonball draws neither its ball nor any change, so its agents are blind.
_NEEDED = {"butterfly/pistonball-v6": {"render_mode": "rgb_array"}}


def is_registered(name: str) -> bool:
    """Whether a name can be made without importing anything that the name itself points to."""
    if name.startswith(_BY_PREFIX):
        return True
    home, _, bare = name.rpartition(":")
    if (provider := provider_of(bare)) and provider.module == home:
        name = bare
    if name.startswith("mpe/"):
        load_home("mpe2", _FORMS)  # PettingZoo's own particle tasks, which register on import
    if name not in _ids():
        import_provider(name)
    return name in _ids()


def is_typed_as_id(typed: str | None, env_name: str) -> bool:
    """Whether the user has named a task by its id, and not by code of their own."""
    if typed is None:
        return False
    bare = typed.rpartition(":")[2]
    in_zoo = bare in pettingzoo.parallel_registry or bare in pettingzoo.aec_registry
    return in_zoo or bare.startswith(_BY_PREFIX) or (bare == env_name and bare in gym.registry)


def _ids() -> set[str]:
    return {*gym.registry, *pettingzoo.parallel_registry, *pettingzoo.aec_registry}


class EnvSource:
    """An id, a reference to code, a function, or one environment that already exists.

    Attributes:
        given: Whichever of those it is.
        reference: The text that names it, with a file's folder left out. None for an object.
        typed: That text as it was given.
        single: Whether there is just one instance, which belongs to the caller.
        vector: The vector environment that was last made, if it gives those. A plain
            `SyncVectorEnv` is only a list of environments, so `make` gives its first.
    """

    def __init__(self, env: EnvLike) -> None:
        jax_envs.spare_the_gpu()
        self.given = env = jax_envs.from_jax(env) if jax_envs.is_of_a_jax_library(env) else env
        self.reference: str | None = None
        self.typed = env if isinstance(env, str) else None
        self._ready_made = not isinstance(env, str) and not callable(env)
        self.single = self._ready_made and not isinstance(env, TensorFlowEnv)
        self.vector: Any = None
        self._make: Callable[..., Any]
        if isinstance(env, str):
            self.reference, self._make = _resolve(env)
        elif callable(env):
            self._make = env
        else:
            self._make = lambda: env

    def make(self, kwargs: Mapping[str, Any], max_episode_steps: int | None) -> EnvInstance:
        """The bare task."""
        name = self.reference or "the environment"
        if self._ready_made and kwargs:
            raise InputError(
                "env_kwargs needs an id or a function to pass the arguments to, but got an "
                "environment that is already made. Pass its class or a function instead."
            )
        by_id = isinstance(self._make, partial) and self._make.func is _make_by_id
        limit = {"max_episode_steps": max_episode_steps} if by_id and max_episode_steps else {}
        try:
            env = self._make(**{**kwargs, **limit})
        except InputError:
            raise
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(missing_package(name, error)) from None
        except FailedToImport as error:
            raise InputError(missing_package(name, error.__cause__ or error)) from None
        except (TypeError, ValueError, AssertionError) as error:
            if not kwargs and "required positional" not in str(error):
                raise
            raise InputError(
                f"Cannot make {name} with env_kwargs {brief(dict(kwargs))}: "
                f"{str(error).partition(' was raised from')[0]}. "
                + ("Correct them." if kwargs else "Give them as --set env_kwargs.NAME=VALUE.")
            ) from None
        if isinstance(env, gym.vector.VectorEnv):
            self.vector = env
            if type(env) is not gym.vector.SyncVectorEnv:
                return VectorView(env)
            env = env.envs[0]
        if jax_envs.is_of_a_jax_library(env):
            env = jax_envs.from_jax(env)
        if isinstance(env, TensorFlowTeam):
            env = env.to_pettingzoo()
        if view := _view_of(env):
            view.limit = max_episode_steps or view.limit
            return Team(env)
        several = hasattr(env, "possible_agents") or isinstance(env, pettingzoo.ParallelEnv)
        if several and not isinstance(env, gym.Env):
            return Team(env, max_episode_steps)
        if own_limit := isinstance(env, TensorFlowEnv):
            env = env.to_gymnasium(max_episode_steps)
        _check_kind(env, name)
        if max_episode_steps and not by_id and not own_limit:
            if (own := time_limit(env)) and own < max_episode_steps:
                raise InputError(
                    f"max_episode_steps={max_episode_steps} cannot lengthen the limit of {own} "
                    f"steps inside {name}. Change the limit where you make the environment."
                )
            env = gym.wrappers.TimeLimit(FiveValues(env), max_episode_steps)
        made: GymEnv = env
        return made


class TensorForm(NamedTuple):
    """An environment written in TensorFlow, its time limit, and the steps that an action lasts."""

    env: TensorFlowEnv
    limit: int | None
    repeat: int


def tensor_form(env: EnvInstance) -> TensorForm | None:
    """The TensorFlow environment inside, unless a wrapper needs Python."""
    if isinstance(env, Team):
        view = _view_of(env.env)
        return TensorForm(view.inner, view.limit, env.repeat) if view else None
    repeat, task = (env.times, env.env) if isinstance(env, ActionRepeat) else (1, env)
    inner = task.unwrapped
    if isinstance(inner, GymView) and all(type(w).__name__ in IDLE for w in wrappers_of(task)):
        return TensorForm(inner.inner, time_limit(task), repeat)
    return None


def between_held_steps(env: EnvInstance, callback: Callable[[], None] | None) -> None:
    """Have something called after each step of the task that `action_repeat` hides."""
    for layer in [env] if isinstance(env, Team) else wrappers_of(env):
        if isinstance(layer, Team | ActionRepeat):
            layer.between_steps = callback


def inner_of(env: EnvInstance) -> TensorFlowEnv | None:
    """The team or game written in TensorFlow that is inside, under whatever wrappers."""
    return view.inner if (view := _view_of(env.unwrapped)) else None


def _view_of(env: Any) -> ZooView | None:
    view = env.parallel if isinstance(env, GameView) else env
    return view if isinstance(view, ZooView) else None


def time_limit(env: GymEnv) -> int | None:
    """The shortest that a wrapper sets."""
    limits = (w._max_episode_steps for w in wrappers_of(env) if type(w) is gym.wrappers.TimeLimit)
    return min(limits, default=None)


def _check_kind(env: Any, name: str) -> None:
    if not isinstance(env, gym.Env):
        raise InputError(
            f"Expected a gymnasium.Env or a pettingzoo.ParallelEnv, but got {brief(env)} for "
            f"{name}. Subclass one of them; an old Gym environment needs the `shimmy` wrapper."
        )
    for space in ("observation_space", "action_space"):
        if getattr(env, space, None) is None:
            raise InputError(f"{name} has no {space}. Set self.{space} in its constructor.")


def _make_by_id(env_id: str, **kwargs: Any) -> GymEnv:
    return gym.make(env_id, **{"disable_env_checker": True, **kwargs})


def _by_id(env_id: str) -> Callable[..., Any]:
    if env_id.startswith(openspiel.PREFIX):
        return partial(openspiel.make, env_id.removeprefix(openspiel.PREFIX))
    if env_id.startswith(jax_envs.PREFIXES):
        return partial(jax_envs.make, env_id)
    if env_id in gym.registry:
        return partial(_make_by_id, env_id)
    if env_id in pettingzoo.parallel_registry:
        return partial(pettingzoo.make, "parallel", env_id, **_NEEDED.get(env_id, {}))
    return partial(pettingzoo.make, "aec", env_id)


def _resolve(text: str) -> tuple[str, Callable[..., Any]]:
    home, colon, name = text.rpartition(":")
    if not colon:
        if text.endswith(".py"):
            raise InputError(f"Name the class or function in the file too, as in {text}:MyEnv.")
        if not is_registered(text):
            require_provider(text)
            raise InputError(
                f"Unknown environment {brief(text)}.{suggestion(text, _ids())} "
                f"Give {_FORMS}; `tfddpg envs` lists the ids."
            )
        return text, _by_id(text)
    module = load_home(home, _FORMS)
    reference = f"{Path(home).name}:{name}"
    if callable(getattr(module, name, None)):
        return reference, getattr(module, name)
    if is_registered(name):
        return reference, _by_id(name)
    known = [key for key, value in vars(module).items() if callable(value)]
    raise InputError(
        f"{home} has no callable {brief(name)}, and registers no environment of that id."
        f"{suggestion(name, [*known, *_ids()])}"
    )


def declared_limit(env: EnvInstance) -> int | None:
    """The time limit of any kind of environment, in the task's own steps."""
    form = tensor_form(env)
    return (env.limit if isinstance(env, Team) else time_limit(env)) or (form and form.limit)

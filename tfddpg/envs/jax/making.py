"""From an id or an object to a compiled environment. JAX is imported only when one is made."""

import os
from types import SimpleNamespace
from typing import Any

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.envs.references import require_installed
from tfddpg.envs.tensor.env import TensorFlowEnv

PREFIXES = "pgx/", "jumanji/"


def spare_the_gpu() -> None:
    """JAX would otherwise take most of a GPU's memory for its first array."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _library_of(env: Any) -> str | None:
    homes = {kind.__module__.partition(".")[0] for kind in type(env).__mro__}
    if hasattr(type(env), "step_env") and hasattr(type(env), "reset_env"):
        return "gymnax"
    return next(iter(homes & {"pgx", "jumanji"}), None)


def is_of_a_jax_library(env: Any) -> bool:
    """Whether it is an environment of Pgx or Jumanji, or has gymnax's interface."""
    return _library_of(env) is not None


def _require_jax(what: str, *packages: str) -> None:
    require_installed(what, "jax", *packages)
    spare_the_gpu()
    import jax

    from tfddpg.envs.jax.tracing import require_tested_version

    require_tested_version(jax.__version__)


def make(env_id: str, **arguments: Any) -> TensorFlowEnv:
    """The environment of an id with one of the `PREFIXES`."""
    library, _, name = env_id.partition("/")
    _require_jax(env_id, library)
    if library == "pgx":
        from tfddpg.envs.jax import pgx_task

        return from_jax(pgx_task.make(name, **arguments))
    from tfddpg.envs.jax import jumanji_task

    return from_jax(jumanji_task.make(name, **arguments), name=env_id)


def from_jax(env: Any = None, params: Any = None, **members: Any) -> TensorFlowEnv:
    """An environment in JAX, as one that compiles with the agent.

    Args:
        env: One of Pgx's or Jumanji's, one with gymnax's interface, or an object with the members
            of a `TensorFlowEnv`, team or game, written in JAX for a single environment.
        params: gymnax's, if they are not the default ones.
        members: Such members, in place of those of `env`. With `reset`, `step`,
            `observation_space` and `action_space`, no `env` is needed.
    """
    _require_jax("from_jax")
    from tfddpg.envs.jax.bridge import FACTS, NEEDED, VIEWS, bridged

    known, library = dict.fromkeys([*NEEDED, *VIEWS, *FACTS]), _library_of(env)
    for name in members.keys() - known:
        raise InputError(f"from_jax takes no {brief(name)}.{suggestion(name, known)}")
    if params is not None and library != "gymnax":
        raise InputError(f"params are for gymnax's interface, which {brief(env)} does not have.")
    if library == "gymnax":
        from tfddpg.envs.jax.gymnax_task import GymnaxTask

        env = GymnaxTask(env, params)
    elif library == "pgx":
        from tfddpg.envs.jax import pgx_task

        env = pgx_task.task_of(env)
    elif library == "jumanji":
        from tfddpg.envs.jax import jumanji_task

        env = jumanji_task.task_of(env)
    own = {name: getattr(env, name) for name in known if hasattr(env, name)}
    name = "JaxEnv" if env is None else type(env).__name__
    return bridged(SimpleNamespace(**{"name": name, **own, **members}))

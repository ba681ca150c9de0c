"""Pure JAX functions of one environment, as a `TensorFlowEnv`, a team or a game."""

from collections.abc import Callable
from typing import Any

import jax

from tfddpg.core.errors import InputError, listed
from tfddpg.envs.jax.tracing import Flattening, batched, explained
from tfddpg.envs.tensor.env import TensorFlowEnv
from tfddpg.envs.tensor.game import TensorFlowGame
from tfddpg.envs.tensor.team import TensorFlowTeam
from tfddpg.ops.keys import Key

NEEDED = "reset", "step", "observation_space", "action_space"
#: Functions of the state alone, and values that are taken as they are.
VIEWS = "observe", "action_masks", "alive", "mover", "global_state"
FACTS = (
    *("name", "observation_space", "action_space", "max_episode_steps", "possible_agents"),
    *("state_space", "pays_absent", "symmetries", "hidden_information"),
)


class JaxEnv(TensorFlowEnv):
    """Its state is a dict of the leaves of the task's own.

    Args:
        task: It has the members of a `TensorFlowEnv`, but for one environment and in JAX.
    """

    def __init__(self, task: Any) -> None:
        vars(self).update({name: getattr(task, name) for name in FACTS if hasattr(task, name)})
        if missing := [name for name in NEEDED if getattr(task, name, None) is None]:
            raise InputError(f"A JAX environment needs {listed(missing)}, which {self.name} lacks.")
        key = jax.ShapeDtypeStruct((2,), "uint32")
        self._states = states = Flattening(
            explained(f"reset() of {self.name}", jax.eval_shape, task.reset, key)
        )

        def step(state: Any, action: Any, key: Any) -> Any:
            result = task.step(states.tree(state), action, key)
            is_whole = isinstance(result, tuple) and result
            return (states.flat(result[0]), *result[1:]) if is_whole else result

        self._reset = batched(lambda key: states.flat(task.reset(key)), f"reset() of {self.name}")
        self._step = batched(step, f"step() of {self.name}")
        for name, view in {"observe": lambda state: state, **_views(task)}.items():
            setattr(self, name, self._of_the_state(view, name))

    def _of_the_state(self, view: Callable[[Any], Any], name: str) -> Callable[[Any], Any]:
        return batched(lambda state: view(self._states.tree(state)), f"{name}() of {self.name}")

    def reset(self, key: Key) -> Any:
        return self._reset(key.bits())

    def step(self, state: Any, action: Any, key: Key) -> tuple[Any, ...]:
        result: tuple[Any, ...] = self._step(state, action, key.bits())
        return result


class JaxTeam(JaxEnv, TensorFlowTeam):
    """One with `possible_agents`."""


class JaxGame(JaxEnv, TensorFlowGame):
    """One that also has `mover`."""

    mover: Any = None


def _views(task: Any) -> dict[str, Any]:
    return {name: getattr(task, name) for name in VIEWS if getattr(task, name, None)}


def bridged(task: Any) -> JaxEnv:
    """The kind that suits the task's members."""
    if getattr(task, "possible_agents", None) is None:
        return JaxEnv(task)
    return JaxGame(task) if "mover" in _views(task) else JaxTeam(task)

"""Gymnasium's vector environments, in each of their autoreset modes."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from tfddpg.core.errors import InputError, RunError

#: The values of Gymnasium's `AutoresetMode`. Version 1.0 lacks that class, and has only the first.
NEXT_STEP, SAME_STEP, DISABLED = "NextStep", "SameStep", "Disabled"
_LAST_OBSERVATION = "final_obs", "final_observation"
_NOT_NEXT_STEP = (
    "the vector environment paid or ended in the step after an episode's end, which should only "
    "reset. If it resets within the last step, declare that: "
    'metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}'
)


class VectorView(gym.Env[Any, Any]):
    """Stands for a vector environment wherever one environment's name and spaces are asked for."""

    def __init__(self, vector_env: VectorEnv) -> None:
        self.vector_env, inner = vector_env, vector_env.unwrapped
        self.observation_space = vector_env.single_observation_space
        self.action_space = vector_env.single_action_space
        self.spec = inner.spec if isinstance(inner.spec, EnvSpec) else None  # EnvPool has its own
        self.name = type(inner).__name__
        declared = vector_env.metadata.get("autoreset_mode", NEXT_STEP)
        mode = getattr(inner, "autoreset_mode", declared)
        self.mode: str = getattr(mode, "value", mode)
        if self.mode == DISABLED and not getattr(inner, "shared_memory", True):
            raise InputError(
                "With shared_memory=False, AsyncVectorEnv does not reset single environments "
                "correctly. Make it with shared memory, or with another autoreset_mode."
            )

    def has_inside(self, name: str) -> bool:
        """Whether its own environments have such a member. False where it cannot tell."""
        inner: Any = self.vector_env.unwrapped
        return hasattr(inner, "env_fns") and all(inner.call("has_wrapper_attr", name))

    def normalisers_inside(self) -> list[str]:
        """The normalising wrappers around each of its own environments, unless they are frozen."""
        marks = {"NormalizeObservation": "obs_rms", "NormalizeReward": "return_rms"}
        found = [name for name, member in marks.items() if self.has_inside(member)]
        inner: Any = self.vector_env.unwrapped
        return found if found and any(inner.get_attr("update_running_mean")) else []

    def close(self) -> None:
        """Close the vector environment."""
        self.vector_env.close()


def _info_of(infos: Any, row: int) -> dict[str, Any]:
    """One environment's part of a vector's `info`, where `_KEY` marks those that have `KEY`."""
    if isinstance(infos, list):
        return dict(infos[row])
    own = {}
    for key, value in infos.items():
        is_marker = isinstance(key, str) and key[:1] == "_" and key[1:] in infos
        if not is_marker and (f"_{key}" not in infos or infos[f"_{key}"][row]):
            if isinstance(value, dict):
                own[key] = _info_of(value, row)
            else:
                own[key] = value[row] if np.ndim(value) else value
    return own


class Rows:
    """Steps a vector environment, and gives each of its environments' results by itself.

    Attributes:
        resetting: [B] those whose next step is only their reset, and so is no experience.
    """

    def __init__(self, view: VectorView) -> None:
        self._env, self._mode, self.size = view.vector_env, view.mode, view.vector_env.num_envs
        self.resetting = np.zeros(self.size, bool)
        self._next: dict[int, tuple[Any, Any]] = {}
        self._masks: Sequence[Any] = ()
        self._batch_space = batch_space(view.observation_space, self.size)
        self._before: list[Any] = []  # the observations that were last acted on

    def mask(self, row: int) -> Any:
        """What an environment's `action_masks()` gives now."""
        inner: Any = self._env.unwrapped
        self._masks = self._masks or inner.call("action_masks")
        return self._masks[row]

    def _split(self, observations: Any, infos: Any) -> list[tuple[Any, Any]]:
        self._masks = ()
        rows = list(iterate(self._batch_space, observations))
        if len(rows) != self.size:
            raise RunError(
                f"the vector environment has num_envs={self.size}, but gave {len(rows)} "
                "observations. All must step together, so leave out EnvPool's batch_size"
            )
        return [(seen, _info_of(infos, row)) for row, seen in enumerate(rows)]

    def reset_all(self, seed: int) -> None:
        """Begin an episode everywhere, for `beginnings` to give."""
        rows = self._split(*self._env.reset(seed=seed))
        self._next, self._before = dict(enumerate(rows)), [deepcopy(seen) for seen, _ in rows]
        self.resetting[:] = False

    def beginnings(self, which: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        """The next episode's start of those that have ended, in the form of a step's result."""
        if waiting := [row for row in which if row not in self._next]:
            mask = np.isin(np.arange(self.size), waiting)
            rows = self._split(*self._env.reset(options={"reset_mask": mask}))
            self._next |= {row: rows[row] for row in waiting}
        for row in which:  # one that has yet to reset still counts as ended, and so needs no mask
            seen, info = self._next.pop(row)
            yield seen, 0.0, bool(self.resetting[row]), False, info

    def step(self, actions: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Each environment's result. A step that is only a reset comes as a truncated episode.

        One that gives a last observation has reset within the step, whatever it declares. If it
        resets so and gives none, the observation before stands in.
        """
        space = self._env.single_action_space
        empty: Any = create_empty_array(space, self.size)
        batch = concatenate(space, actions, empty)
        observations, rewards, ends, cuts, infos = self._env.step(batch)
        results, resetting = [], np.zeros(self.size, bool)
        rows = self._split(observations, infos)
        for row, (seen, info) in enumerate(rows):
            result, is_over = (
                (seen, rewards[row], ends[row], cuts[row], info),
                ends[row] or cuts[row],
            )
            last = next((info.pop(key) for key in _LAST_OBSERVATION if key in info), None)
            if self.resetting[row]:
                if rewards[row] or is_over:
                    raise RunError(_NOT_NEXT_STEP)
                self._next[row], result = (seen, info), (seen, 0.0, False, True, {})
            elif is_over and (last is not None or self._mode == SAME_STEP):
                last = self._before[row] if last is None else last
                result = last, *result[1:4], info.pop("final_info", info)
                self._next[row] = seen, info
            elif is_over and self._mode == NEXT_STEP:
                self._next[row], resetting[row] = (seen, {}), True
            results.append(result)
        self.resetting = resetting
        if self._mode == SAME_STEP:
            self._before = [deepcopy(seen) for seen, _ in rows]
        return results

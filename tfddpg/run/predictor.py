"""A policy that is called with raw observations."""

import secrets
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.interfaces import Policy, act
from tfddpg.core.records import Observations, prefixed, select, under
from tfddpg.core.spaces import Arrays
from tfddpg.run.observation_reader import ObservationReader
from tfddpg.run.ranges import RangeWatch


class Predictor:
    """A policy behind `predict`. Threads take turns at it.

    Acting changes a policy: it counts its draws, keeps a block of noise, and in a league loads each
    member's weights into one network.

    Args:
        policy: Gives it as it is now, which changes while a run trains.
    """

    def __init__(self, policy: Callable[[], Policy], mode: str = "greedy") -> None:
        self._current = policy
        self._mode, self._calls = mode, 0
        self._elsewhere = secrets.randbits(40)  # no opponent can then foresee a first move
        self._reader = ObservationReader(policy())
        self.range_watch = RangeWatch()
        self._acting = threading.RLock()

    @property
    def policy(self) -> Policy:
        """The policy as it is now."""
        with self._acting:
            return self._current()

    def predict(
        self,
        observation: Any,
        state: Arrays | None = None,
        episode_start: Any = None,
        deterministic: bool | None = None,
        action_masks: Any = None,
        *,
        game: Any = None,
    ) -> tuple[Any, Arrays | None]:
        """The action for one raw observation, or the actions for a batch of them.

        With several agents, observations, masks and actions are dicts by agent. Agents that are
        not playing are left out.

        Args:
            observation: As the environment gives it. Preprocessing and normalisation happen here.
            state: What the last call returned. It matters with `frame_stack` or a GRU. None
                begins episodes.
            episode_start: Which of the observations begin an episode.
            deterministic: True takes the likeliest action, and False explores as training does. By
                default it acts as evaluations do, with draws that differ from load to load.
            action_masks: Which actions are legal, in any form that an environment may give. By
                default, the observation's `action_mask` if it has one.
            game: For AlphaZero, the environment that is being played, or a list of them. It
                searches in copies, and leaves them as they are.

        Returns:
            The action in the environment's units, and the state for the next call.
        """
        policy = self.policy
        observations, size, batched = self._reader.read(observation, action_masks)
        self.range_watch.look(policy, observations)
        games = None
        if game is not None:
            if not hasattr(policy, "act_on"):
                raise InputError("Only AlphaZero searches by a game's rules. Leave game out.")
            from tfddpg.run.shown_games import shown_games

            games, observations = shown_games(game, policy.spec, observations)
        inputs, memory = self._inputs(observations, size, state, episode_start)
        start = self._elsewhere if deterministic is None else 0
        deterministic = self._mode == "greedy" if deterministic is None else deterministic
        mode = "greedy" if deterministic else "sample"
        draws = not deterministic or policy.mixes
        with self._acting:
            tick = self._calls + start * draws
            output = act(policy, (lambda: games) if games else None, inputs, memory, tick, mode)
            self._calls += draws
        state = None
        if policy.has_memory or (output.memory and not deterministic):
            state = prefixed("inputs", inputs) | prefixed("memory", output.memory)
        return self._reader.answer(output.actions, observation, batched), state

    def action_probabilities(
        self,
        observation: Any,
        state: Arrays | None = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Any:
        """The chance of each option of a discrete action, with several choices side by side.

        The arguments are those of `predict`, and so is the `state` that came before.
        """
        observations, size, batched = self._reader.read(observation, action_masks)
        inputs, memory = self._inputs(observations, size, state, episode_start)
        with self._acting:
            found = self.policy.probabilities(inputs, memory)
        if not found:
            raise InputError(
                "action_probabilities needs a policy that draws discrete actions, and this one "
                "does not. predict(deterministic=False) draws an action as training does."
            )
        return self._reader.answer_arrays(found, observation, batched)

    def _inputs(
        self, observations: Observations, size: int, state: Any, episode_start: Any
    ) -> tuple[Arrays, Arrays]:
        """The network inputs and the memory."""
        policy = self.policy
        inputs, memory = policy.observe(observations, None), policy.initial_memory(size)
        if state is None:
            return inputs, memory
        fresh = _starts(episode_start, size)
        before, remembered = _read_state(state, inputs, memory)
        later = policy.observe(observations, before)
        return select(fresh, inputs, later), select(fresh, memory, remembered)


def _starts(episode_start: Any, size: int) -> np.ndarray:
    flags = np.asarray(False if episode_start is None else episode_start, bool).ravel()
    if flags.size not in (1, size):
        raise InputError(
            f"episode_start needs {size} flags, one per observation: got {flags.size}."
        )
    return np.broadcast_to(flags, size)


def _read_state(state: Any, inputs: Arrays, memory: Arrays) -> tuple[Arrays, Arrays]:
    needed = prefixed("inputs", inputs) | prefixed("memory", memory)
    if not isinstance(state, dict) or any(
        np.shape(state.get(n, 0)) != a.shape for n, a in needed.items()
    ):
        raise InputError(
            "state should be what the last predict returned for a batch of this size, or None, "
            f"but is {brief(state)}."
        )
    return under("inputs", state), under("memory", state)

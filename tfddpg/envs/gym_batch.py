"""Gymnasium environments as one `Env`: stepped in turn, checked, and restorable."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, RunError, brief
from tfddpg.core.records import Actions, Scene, State, Step, View
from tfddpg.core.seeding import episode_seed
from tfddpg.core.spaces import FLOAT32_MAX, SOLO, Arrays, BadValueError, EnvSpec, field_name
from tfddpg.envs.gym_spaces import from_gymnasium
from tfddpg.envs.source import GymEnv, name_of


def spec_of(env: GymEnv) -> EnvSpec:
    """The spaces of a Gymnasium environment."""
    name = name_of(env)
    return EnvSpec.single(
        from_gymnasium(env.observation_space, f"the observation space of {name}"),
        from_gymnasium(env.action_space, f"the action space of {name}"),
    )


class Slot:
    """One environment and the journal of its current episode.

    An environment cannot be copied reliably, but an episode can be played again from its reset
    seed. The journal holds its actions, and a checksum of what came back from each.
    """

    def __init__(self, env: GymEnv, spec: EnvSpec, seed_of: Callable[[int], int]) -> None:
        self.env, self._seed_of = env, seed_of
        self._observations, self._actions = spec.solo.observation, spec.solo.action
        self._leaves = [
            (name, leaf, field_name("observation", name))
            for name, leaf in self._observations.leaves.items()
        ]
        self.episode = 0
        self.actions: list[Arrays] = []
        self.checksums: list[int] = []

    def _read(self, raw: Any) -> Arrays:
        parts = self._observations.split(raw, "observation")
        observation = {name: leaf.read(parts[name], what) for name, leaf, what in self._leaves}
        checksum = 0
        for array in observation.values():
            checksum = zlib.crc32(array.tobytes(), checksum)
        self.checksums.append(checksum)
        return observation

    def reset(self, episode: int) -> Arrays:
        """Begin the episode with this number."""
        self.episode, self.actions, self.checksums = episode, [], []
        try:
            result = self.env.reset(seed=self._seed_of(episode))
        except TypeError as error:
            if "reset() got an unexpected keyword" not in str(error):
                raise
            raise BadValueError(
                "reset() must take a seed: def reset(self, *, seed=None, options=None)"
            ) from None
        if not isinstance(result, tuple) or len(result) != 2:
            raise BadValueError(
                f"reset() should give (observation, info), but gave {brief(result)}"
            )
        return self._read(result[0])

    def step(self, action: Arrays) -> tuple[Arrays, float, bool, bool, Any]:
        """Take one action. The observation is a copy, as environments may reuse their arrays."""
        self.actions.append(action)
        own = {name: array.copy() for name, array in action.items()}  # it may write to them
        result = self.env.step(self._actions.join(own))
        if not isinstance(result, tuple) or len(result) != 5:
            raise BadValueError(
                "step() should give (observation, reward, terminated, truncated, info), but gave "
                + (f"{len(result)} values" if isinstance(result, tuple) else brief(result))
            )
        raw, reward, terminated, truncated, info = result
        ended = _flag(terminated, "terminated"), _flag(truncated, "truncated")
        return self._read(raw), _reward(reward), *ended, info

    def replay(self, episode: int, actions: list[Arrays], checksums: list[int]) -> Arrays | None:
        """Play an episode again. Stops at the first difference, and then gives None."""
        observation = self.reset(episode)
        for action, expected in zip(actions, checksums, strict=False):
            if self.checksums[-1] != expected:
                return None
            observation, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:
                return None
        return observation if self.checksums == checksums else None


def _number(value: Any) -> float | None:
    if isinstance(value, float | int):
        return float(value)
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return float(array.item()) if array.size == 1 and array.dtype.kind in "fiub" else None


def _reward(value: Any) -> float:
    number = _number(value)
    if number is None:
        raise BadValueError(f"reward should be one number, but is {brief(value)}")
    if not abs(number) <= FLOAT32_MAX:
        raise BadValueError(
            f"reward should be finite, but is {'NaN' if np.isnan(number) else number}"
        )
    return number


def _flag(value: Any, what: str) -> bool:
    if value is True or value is False:
        return value
    number = _number(value)
    if number not in (0, 1):
        raise BadValueError(f"{what} should be true or false, but is {brief(value)}")
    return bool(number)


class GymBatch:
    """Resets an environment in the step that ends its episode, so no transition spans two.

    Attributes:
        between_episodes: Called after an episode ends and before the next begins.
    """

    def __init__(
        self,
        envs: Sequence[GymEnv],
        seed: int,
        stream: str = "episode",
        *,
        info_keys: Sequence[str] = (),
        replay: bool = True,
    ) -> None:
        self.spec, self.size = spec_of(envs[0]), len(envs)
        for env in envs[1:]:
            if spec_of(env) != self.spec:
                raise InputError(
                    f"All environments of a run need the same spaces, but one has {self.spec} "
                    f"and another {spec_of(env)}."
                )

        def seeds(index: int) -> Callable[[int], int]:
            return lambda episode: episode_seed(seed, stream, index, episode)

        self._slots = [Slot(env, self.spec, seeds(i)) for i, env in enumerate(envs)]
        self._info_keys, self._replay = info_keys, replay
        self._everyone = np.ones((self.size, 1), bool)
        self.between_episodes: Callable[[], None] | None = None

    def _scene(self, observations: list[Arrays]) -> Scene:
        leaves = {
            name: np.array([each[name] for each in observations])[:, None]
            for name in observations[0]
        }
        return Scene({SOLO: View(leaves, self._everyone, self._everyone)})

    def _blame(self, slot: Slot, error: BadValueError) -> RunError:
        which = f" {self._slots.index(slot)}" if self.size > 1 else ""
        return RunError(f"environment{which} gave bad data: {error}")

    def _begin(self, slot: Slot, episode: int) -> Arrays:
        try:
            return slot.reset(episode)
        except BadValueError as error:
            raise self._blame(slot, error) from None

    def reset(self, episode: int = 0) -> Scene:
        """Begin an episode, by default the first, in every environment."""
        return self._scene([self._begin(slot, episode) for slot in self._slots])

    def step(self, actions: Actions, *, restart: bool = True) -> Step:
        """Advance every environment. Without `restart`, one that ends is left as it is."""
        leaves, results = actions[SOLO].items(), []
        for index, slot in enumerate(self._slots):
            try:
                results.append(slot.step({name: array[index, 0] for name, array in leaves}))
            except BadValueError as error:
                raise self._blame(slot, error) from None
        observations, rewards, terminated, truncated, infos = map(list, zip(*results, strict=True))
        extras = {key: np.array([_extra(info, key) for info in infos]) for key in self._info_keys}
        scene = final = self._scene(observations)
        if restart and (any(terminated) or any(truncated)):
            if self.between_episodes:
                self.between_episodes()
            for index, slot in enumerate(self._slots):
                if terminated[index] or truncated[index]:
                    observations[index] = self._begin(slot, slot.episode + 1)
            scene = self._scene(observations)
        reward = {SOLO: np.array(rewards, np.float32)[:, None]}
        return Step(final, scene, reward, np.array(terminated), np.array(truncated), extras)

    def state(self) -> State:
        """The journals, one after another."""
        slots = self._slots
        arrays = {
            "episode": np.array([slot.episode for slot in slots], np.int64),
            "length": np.array([len(slot.actions) for slot in slots], np.int64),
            "checksums": np.array([c for slot in slots for c in slot.checksums], np.int64),
        }
        for name, leaf in self.spec.solo.action.leaves.items():
            taken = [action[name] for slot in slots for action in slot.actions]
            arrays[field_name("action", name)] = np.array(taken, leaf.dtype).reshape(
                -1, *leaf.shape
            )
        return State(arrays)

    def resume(self, state: State) -> tuple[Scene, np.ndarray]:
        """Replay each journal. An environment that does not follow its own begins a new episode."""
        stored, leaves = state.arrays, self.spec.solo.action.leaves
        observations, fresh, start = [], np.zeros(self.size, bool), 0
        for index, slot in enumerate(self._slots):
            episode, length = int(stored["episode"][index]), int(stored["length"][index])
            actions = [
                {name: stored[field_name("action", name)][start + t] for name in leaves}
                for t in range(length)
            ]
            checksums = stored["checksums"][start + index : start + index + length + 1].tolist()
            start += length
            try:
                observation = slot.replay(episode, actions, checksums) if self._replay else None
            except BadValueError as error:
                raise self._blame(slot, error) from None
            if observation is None:
                observation, fresh[index] = self._begin(slot, episode + 1), True
            observations.append(observation)
        return self._scene(observations), fresh


def _extra(info: Any, key: str) -> float:
    number = _number(info.get(key)) if isinstance(info, dict) else None
    return np.nan if number is None else number

"""Gymnasium environments as one `Env` that resets itself and can be restored."""

from collections.abc import Callable, Sequence
from zlib import crc32

import numpy as np

from tfddpg.core.records import Actions, Scene, State, Step, View
from tfddpg.core.seeding import episode_seed
from tfddpg.core.spaces import SOLO, Arrays, field_name
from tfddpg.envs.source import GymEnv
from tfddpg.envs.stepper import Outcome, Stepper
from tfddpg.envs.workers import Workers


class GymBatch:
    """Resets an environment in the step that ends its episode, so no transition spans two.

    An environment cannot be copied reliably, but an episode can be played again from its reset
    seed. So a journal holds each current episode's actions, and a checksum of each observation.

    Attributes:
        between_episodes: Called after an episode ends and before the next begins.
    """

    def __init__(
        self,
        envs: Sequence[GymEnv] | Workers,
        seed: int,
        stream: str = "episode",
        *,
        info_keys: Sequence[str] = (),
        replay: bool = True,
    ) -> None:
        self._envs = envs if isinstance(envs, Workers) else Stepper(envs, info_keys)
        self.spec, self.size = self._envs.spec, self._envs.size
        self._seed, self._stream, self._replay = seed, stream, replay
        self._all, self._everyone = list(range(self.size)), np.ones((self.size, 1), bool)
        self._episode = [0] * self.size
        #: By environment and step: the [B, ...] actions that its own is a row of.
        self._actions: list[list[Arrays]] = [[] for _ in self._all]
        self._checksums: list[list[int]] = [[] for _ in self._all]
        self.between_episodes: Callable[[], None] | None = None

    def _scene(self, seen: Outcome) -> Scene:
        leaves = {name: array[:, None] for name, array in seen.observation.items()}
        legal = None if seen.legal is None else seen.legal[:, None]
        return Scene({SOLO: View(leaves, self._everyone, self._everyone, legal)})

    def _note(self, which: list[int], seen: Outcome) -> Outcome:
        sums = [0] * len(which)
        for array in seen.observation.values():
            data, size = array.tobytes(), array.nbytes // len(which)
            sums = [crc32(data[i * size : (i + 1) * size], so_far) for i, so_far in enumerate(sums)]
        for index, checksum in zip(which, sums, strict=True):
            self._checksums[index].append(checksum)
        return seen

    def _begin(self, which: list[int], episodes: list[int]) -> Outcome:
        for index, episode in zip(which, episodes, strict=True):
            self._episode[index], self._actions[index], self._checksums[index] = episode, [], []
        seeds = [episode_seed(self._seed, self._stream, i, self._episode[i]) for i in which]
        return self._note(which, self._envs.reset(which, seeds))

    def _begin_next(self, which: list[int], others: Outcome) -> Outcome:
        return _with_rows(others, which, self._begin(which, [self._episode[i] + 1 for i in which]))

    def _advance(self, which: list[int], actions: Arrays) -> Outcome:
        for index in which:
            self._actions[index].append(actions)
        if len(which) < self.size:
            actions = {name: array[which] for name, array in actions.items()}
        return self._note(which, self._envs.step(which, actions))

    def reset(self, episode: int = 0) -> Scene:
        """Begin an episode, by default the first, in every environment."""
        return self._scene(self._begin(self._all, [episode] * self.size))

    def step(self, actions: Actions, *, restart: bool = True) -> Step:
        """Advance every environment. Without `restart`, one that ends is left as it is."""
        seen = self._advance(self._all, {name: a[:, 0] for name, a in actions[SOLO].items()})
        scene = final = self._scene(seen)
        if restart and (ended := (seen.terminated | seen.truncated).nonzero()[0].tolist()):
            if self.between_episodes:
                self.between_episodes()
            scene = self._scene(self._begin_next(ended, seen))
        reward = {SOLO: seen.reward[:, None]}
        return Step(final, scene, reward, seen.terminated, seen.truncated, seen.extras)

    def state(self) -> State:
        """The journals, one after another."""
        arrays = {
            "episode": np.array(self._episode, np.int64),
            "length": np.array([len(journal) for journal in self._actions], np.int64),
            "checksums": np.array([c for journal in self._checksums for c in journal], np.int64),
        }
        for name, leaf in self.spec.solo.action.leaves.items():
            taken = [actions[name][i] for i in self._all for actions in self._actions[i]]
            arrays[field_name("action", name)] = np.array(taken, leaf.dtype).reshape(
                -1, *leaf.shape
            )
        return State(arrays)

    def resume(self, state: State) -> tuple[Scene, np.ndarray]:
        """Replay the journals. An environment stops at its first difference, and begins anew."""
        stored, leaves = state.arrays, self.spec.solo.action.leaves
        episodes, lengths = stored["episode"].tolist(), stored["length"]
        if not self._replay:
            seen = self._begin(self._all, [episode + 1 for episode in episodes])
            return self._scene(seen), np.ones(self.size, bool)
        starts = np.cumsum(lengths) - lengths
        seen, lost = self._begin(self._all, episodes), np.zeros(self.size, bool)
        going, step = self._all, 0
        while True:
            for i in going:
                lost[i] |= self._checksums[i][-1] != stored["checksums"][starts[i] + i + step]
            going = [i for i in going if not lost[i] and step < lengths[i]]
            if not going:
                break
            rows = np.minimum(starts + step, lengths.sum() - 1)
            new = self._advance(going, {n: stored[field_name("action", n)][rows] for n in leaves})
            lost[going] = new.terminated | new.truncated
            seen, step = _with_rows(seen, going, new), step + 1
        if lost.any():
            seen = self._begin_next(np.flatnonzero(lost).tolist(), seen)
        return self._scene(seen), lost


def _with_rows(old: Outcome, which: list[int], new: Outcome) -> Outcome:
    """A copy of `old` in which these environments see what `new` holds."""
    observation = {name: array.copy() for name, array in old.observation.items()}
    for name, array in observation.items():
        array[which] = new.observation[name]
    legal = None if old.legal is None else old.legal.copy()
    if legal is None and new.legal is not None:
        legal = np.ones((len(old.reward), new.legal.shape[1]), bool)
    if legal is not None:
        legal[which] = True if new.legal is None else new.legal
    return old._replace(observation=observation, legal=legal)

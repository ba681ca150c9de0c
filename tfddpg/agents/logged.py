"""A log inside an agent: a replay that is filled once, and is stored with the run."""

from collections.abc import Callable, Iterator

import numpy as np

from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.dataset import Dataset, LoggedEpisode
from tfddpg.core.records import GroupObservation, Observations, State, prefixed, under
from tfddpg.core.seeding import derive
from tfddpg.core.spaces import Arrays
from tfddpg.data.replay import Replay
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.normalisers import RewardNormaliser

#: Rows are preprocessed and added about so many at a time, so that little is held twice.
_PIECE = 1024


def _inputs(policy: BasePolicy, episode: LoggedEpisode, start: int, stop: int) -> Arrays:
    """The network inputs of the observations from `start` up to `stop`, with their frame stacks."""
    stack = policy.config.frame_stack
    own = slice(begin := max(0, start - stack + 1), stop)
    everyone = np.ones((stop - begin, 1), bool)
    seen = {name: x[own, None] for name, x in episode.observation.items()}
    legal = None if episode.legal is None else episode.legal[own, None]
    view = GroupObservation(seen, everyone, everyone, legal)
    single = policy.observe(Observations({policy.spec.solo.name: view}), None)
    frames = np.maximum(np.arange(start, stop)[:, None] + np.arange(1 - stack, 1), 0) - begin
    return {
        name: x[frames[:, -1]]
        if name == LEGAL
        else x[:, : x.shape[1] // stack][frames].reshape(stop - start, *x.shape[1:])
        for name, x in single.items()
    }


def _rows(policy: BasePolicy, episode: LoggedEpisode) -> Iterator[Arrays]:
    """An episode as the columns of a replay, in pieces."""
    length, head = len(episode.reward), policy.heads[policy.spec.solo.name]
    clips = policy.config.atari_preprocessing and policy.config.atari_clip_reward
    reward = np.sign(episode.reward) if clips else episode.reward
    for start in range(0, length, _PIECE):
        steps = np.arange(start, stop := min(start + _PIECE, length))
        inputs = _inputs(policy, episode, start, stop + 1)
        yield {
            **prefixed("inputs", {name: x[:-1] for name, x in inputs.items()}),
            **prefixed("next_inputs", {name: x[1:] for name, x in inputs.items()}),
            "action": head.from_env({n: x[steps, None] for n, x in episode.action.items()}),
            "reward": reward[steps].astype(np.float32),
            "terminated": (steps == length - 1) & episode.terminated,
            "first": steps == 0,
            "valid": np.ones(len(steps), bool),
        }


def _in_pieces(policy: BasePolicy, dataset: Dataset) -> Iterator[Arrays]:
    """All rows. Short episodes are joined, since each piece costs several calls of TensorFlow."""
    waiting, count, left = list[Arrays](), 0, dataset.steps
    for episode in dataset.episodes():
        for rows in _rows(policy, episode):
            waiting.append(rows)
            count += len(rows["reward"])
            if count >= min(_PIECE, left):
                yield {name: np.concatenate([x[name] for x in waiting]) for name in rows}
                waiting, count, left = [], 0, left - count


class Logged:
    """Holds a log's steps. It takes its memory only once it knows how many those are.

    Args:
        make: Gives a replay of that capacity, for one environment.
    """

    def __init__(self, make: Callable[[int], Replay]) -> None:
        self._make, self._steps, self.replay = make, 0, make(1)

    def _make_room(self, steps: int) -> None:
        if steps != self._steps:
            self._steps, self.replay = steps, self._make(steps)

    def fill(self, dataset: Dataset, policy: BasePolicy, rewards: RewardNormaliser | None) -> None:
        """Take in the log, and let the normalisers see it."""
        self._make_room(dataset.steps)
        for rows in _in_pieces(policy, dataset):
            self.replay.add(self.replay.pack(rows))
            policy.track(under("inputs", rows), rows["valid"])
            if rewards:
                rewards.update_from_log(rows)

    def sample_beside(self, online: Replay, config: OffPolicyConfig, update: Array) -> Arrays:
        """A batch of which a fixed part is the log's, as in RLPD (Ball et al. 2023)."""
        own = self.replay.sample(config.logged_per_batch, derive(config.seed, "dataset"), update)
        if not (rest := config.batch_size - config.logged_per_batch):
            return own
        theirs, xp = online.sample(rest, config.seed, update), ops_for(own["reward"])
        return {n: xp.concat([theirs[n], own[n]], 1 if n == "reward" else 0) for n in own}

    def state(self) -> State:
        """The replay's."""
        return self.replay.state()

    def restore(self, state: State) -> None:
        """Hold the log of `state`."""
        if state.meta["count"]:
            self._make_room(state.meta["count"])
            self.replay.restore(state)

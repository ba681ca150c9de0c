"""Playing whole episodes without exploration."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.interfaces import Policy
from tfddpg.envs.gym_batch import GymBatch
from tfddpg.envs.source import Made, tensor_form
from tfddpg.run.episodes import all_rewards
from tfddpg.run.opponents import Opponent

if TYPE_CHECKING:
    from tfddpg.envs.tensor_batch import TensorBatch


class Evaluation(NamedTuple):
    """The return and length of each episode. With several agents, a return is their mean.

    Attributes:
        agent_returns: Each agent's mean return, by name. Empty for a single agent.
        outcomes: Against an opponent, the `wins`, `draws` and `losses` in each player's seat. All
            returns are then the policy's own.
    """

    returns: list[float]
    lengths: list[int]
    agent_returns: dict[str, float]
    outcomes: dict[str, dict[str, int]] | None = None

    @property
    def mean_length(self) -> float:
        """The mean number of steps."""
        return float(np.mean(self.lengths))

    @property
    def mean_return(self) -> float:
        """The mean over episodes."""
        return float(np.mean(self.returns))

    @property
    def std_return(self) -> float:
        """The standard deviation over episodes."""
        return float(np.std(self.returns))


class Evaluator:
    """Plays the same episodes each time, from seeds that training never uses.

    An environment written in TensorFlow plays them all at once, unless it is watched.

    Args:
        watch: Called after each reset and step, for one environment that is stepped from Python.
        opponent: Takes the second seat in even episodes, and the first in odd ones.
    """

    def __init__(
        self,
        envs: Sequence[Made],
        episodes: int,
        seed: int,
        max_steps: int,
        stream: str = "evaluation",
        watch: Callable[[], None] | None = None,
        opponent: Opponent | None = None,
    ) -> None:
        self._env: GymBatch | TensorBatch
        if not watch and (form := tensor_form(envs[0])):
            from tfddpg.envs import tensor_batch

            self._env = tensor_batch.TensorBatch(form[0], episodes, form[1], seed, stream)
        else:
            self._env = GymBatch(envs, seed, stream, one_series=True)
        self._episodes, self._max_steps, self._warned = episodes, max_steps, False
        self._watch, self._opponent = watch or (lambda: None), opponent

    def run(
        self, policy: Policy, interrupted: Callable[[], bool] = lambda: False
    ) -> Evaluation | None:
        """The results, or None if `interrupted` turned true on the way."""
        size, spec = self._env.size, policy.spec
        totals = np.zeros((-(-self._episodes // size), size, len(spec.players)))
        lengths = np.zeros(totals.shape[:2], np.int64)
        for number in range(len(totals)):
            scene, episodes = self._env.reset(number), number * size + np.arange(size)
            inputs = policy.observe(scene, None)
            memory, going = policy.initial_memory(size), np.ones(size, bool)
            self._watch()
            for tick in range(self._max_steps):
                if interrupted():
                    return None
                decision = policy.act(inputs, memory, tick, "greedy")
                actions = decision.actions
                if self._opponent:
                    actions = self._opponent.take_turns(actions, scene, episodes, going, tick)
                step = self._env.step(actions, restart=size > 1)
                self._watch()
                totals[number] += going[:, None] * all_rewards(step.reward, totals.shape[2])
                lengths[number] += going
                going &= ~(step.terminated | step.truncated)
                if not going.any():
                    break
                scene = step.scene
                inputs, memory = policy.observe(scene, inputs), decision.memory
            if going.any() and not self._warned:
                self._warned = True
                notice(
                    f"an evaluation episode was cut after eval_max_steps={self._max_steps} steps. "
                    "If the task has no time limit, set max_episode_steps."
                )
        returns = totals.reshape(-1, totals.shape[2])[: self._episodes]
        steps = lengths.ravel()[: self._episodes].tolist()
        if self._opponent:
            return _by_seat(returns, steps, spec.players)
        by_agent = dict(zip(spec.players, returns.mean(axis=0).tolist(), strict=True))
        return Evaluation(returns.mean(axis=1).tolist(), steps, by_agent if spec.team else {})


def _by_seat(returns: np.ndarray, lengths: list[int], players: list[str]) -> Evaluation:
    """The results of [episodes, 2] returns, for a policy whose seat alternates."""
    episodes = np.arange(len(returns))
    own, other = returns[episodes, episodes % 2], returns[episodes, 1 - episodes % 2]
    means, outcomes, signs = {}, {}, {"wins": 1, "draws": 0, "losses": -1}
    for seat, player in enumerate(players[: len(returns)]):
        lead = np.sign(own - other)[seat::2]
        means[player] = float(own[seat::2].mean())
        outcomes[player] = {name: int((lead == sign).sum()) for name, sign in signs.items()}
    return Evaluation(own.tolist(), lengths, means, outcomes)

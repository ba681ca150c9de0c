"""The agent around AlphaZero's learner: what it stores of a move, and what a sample is."""

from tfddpg.agents.search_agent import Reader, SearchAgent
from tfddpg.algorithms.alphazero.config import AlphaZeroConfig
from tfddpg.algorithms.alphazero.learner import AlphaZeroLearner
from tfddpg.algorithms.alphazero.losses import Sample, Targets, value_targets
from tfddpg.algorithms.alphazero.policy import RulesPolicy
from tfddpg.algorithms.alphazero.seats import from_the_mover
from tfddpg.core.records import Trajectory, under
from tfddpg.core.spaces import Arrays
from tfddpg.ops.arrays import Array
from tfddpg.parts import Batch, EnvSpec, tf


class AlphaZeroAgent(SearchAgent):
    """Rewards and the searches' values are stored by seat, with the seat of the player to move."""

    policy: RulesPolicy

    def __init__(
        self, policy: RulesPolicy, config: AlphaZeroConfig, learner: type[AlphaZeroLearner]
    ) -> None:
        columns = dict.fromkeys(["rewards", "seat", "value"], (policy.players,))
        super().__init__(policy, config, learner(config, policy), columns)

    def _columns_of(self, trajectory: Trajectory) -> tuple[Arrays, list[Array]]:
        rewards = trajectory.reward[self.policy.spec.solo.name]
        return {"reward": rewards[..., 0], "rewards": rewards}, []

    def _targets(self, numbers: tf.Tensor) -> Targets:
        config = self.config
        steps, inside = self.table.following(numbers, config.n_steps + 1)
        z = value_targets(steps, inside, config.gamma, config.td_lambda)
        first = {name: x[0] for name, x in steps.items()}
        z, rewards = (from_the_mover(x, first["seat"]) for x in (z, first["rewards"]))
        action = tf.cast(first["action"], tf.int32)
        return Targets(first["policy"], z, action, rewards, first["terminated"] > 0)

    def _sample(self, numbers: Array, weight: Array, targets: Targets, read: Reader) -> Sample:
        rows = read(numbers)
        following = under("next_inputs", rows) if self.auxiliaries.have_losses else {}
        return Sample(targets, weight, under("inputs", rows), following)

    def _prepared(self, raw: Sample, which: tf.Tensor | None) -> Sample:
        targets = raw.targets
        if self._mirrors:
            action, policy = self._mirrors.moves, self._mirrors.policy
            targets = targets._replace(
                action=action(targets.action, which), policy=policy(targets.policy, which)
            )
        return Sample(targets, raw.weight, *(self._seen(x, which) for x in raw[2:]))

    def _first_steps(self, sample: Sample) -> Batch:
        targets = sample.targets
        return Batch(
            sample.observation,
            self.policy.action_vector({"action": targets.action}),
            targets.reward[:, 0],
            tf.where(targets.terminated, 0.0, float(self.config.gamma)),
            sample.following,
            sample.weight,
        )


def make_policy(spec: EnvSpec, config: AlphaZeroConfig) -> RulesPolicy:
    """The network and its search."""
    return RulesPolicy(spec, config)


def make_agent(
    spec: EnvSpec, config: AlphaZeroConfig, learner: type[AlphaZeroLearner] = AlphaZeroLearner
) -> AlphaZeroAgent:
    """The same, with a learner and a replay."""
    return AlphaZeroAgent(RulesPolicy(spec, config), config, learner)

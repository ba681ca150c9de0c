"""The agent around MuZero's learner: its sequences, and reanalysis."""

from tfddpg.agents.search_agent import Reader, SearchAgent
from tfddpg.agents.search_policy import TURN
from tfddpg.algorithms.muzero.config import MuZeroConfig, is_sampled
from tfddpg.algorithms.muzero.learner import MuZeroLearner
from tfddpg.algorithms.muzero.losses import Sample
from tfddpg.algorithms.muzero.networks import Model
from tfddpg.algorithms.muzero.policy import SearchPolicy
from tfddpg.algorithms.muzero.sampled_policy import SampledPolicy
from tfddpg.core.records import Trajectory, under
from tfddpg.core.spaces import Arrays
from tfddpg.data.sequences import AGAIN, Window
from tfddpg.ops.arrays import Array
from tfddpg.parts import Batch, EnvSpec, Tensors, key, ops_for, tf
from tfddpg.runtime.compiled import Nested


class MuZeroAgent(SearchAgent):
    """It reanalyses between storing and updating."""

    policy: SearchPolicy
    complaints = (
        "a player moved twice running, but this run's model takes the players to alternate. Start "
        "a new run with learn_rules=true",
    )

    def __init__(
        self,
        policy: SearchPolicy,
        config: MuZeroConfig,
        *,
        target: Model | None = None,
        grow: bool = False,
        learner: type[MuZeroLearner] = MuZeroLearner,
    ) -> None:
        columns: dict[str, tuple[int, ...]] = {AGAIN: ()} if config.learn_rules else {}
        if policy.model.sampler:
            columns["action"] = (policy.model.sampler.size,)
        super().__init__(policy, config, learner(config, policy, target), columns, grow)
        self._pick = Nested(self._pick_graph, "pick")
        self._reanalyse = Nested(self._reanalyse_graph, "reanalyse")

    def _columns_of(self, trajectory: Trajectory) -> tuple[Arrays, list[Array]]:
        """A move's reward is half of what it earned beyond the opponent, or a team's mean."""
        xp, reward = ops_for(trajectory.valid), trajectory.reward[self.policy.spec.solo.name]
        again, never = trajectory.valid, ~trajectory.valid
        if self.policy.has_opponent:
            turn = trajectory.observation[TURN]
            reward = (reward[..., 0] - reward[..., 1]) * (0.5 - xp.cast(turn[..., 1], "float32"))
            again = xp.equal(turn[..., 1], trajectory.next_observation[TURN][..., 1])
        else:
            reward = xp.sum(reward, -1) / reward.shape[-1]
        if self.config.learn_rules:
            return {"reward": reward, AGAIN: again}, [never]
        repeats = again & ~trajectory.terminated if self.policy.has_opponent else never
        return {"reward": reward}, [repeats]

    def _targets(self, numbers: tf.Tensor) -> Window:
        config = self.config
        return self.table.unrolled(
            numbers,
            config.unroll_steps,
            config.n_steps,
            self.policy.discount,
            self.reward_normaliser,
        )

    def _sample(self, numbers: Array, weight: Array, window: Window, read: Reader) -> Sample:
        xp, config, following = ops_for(numbers), self.config, {}
        if config.consistency_weight or config.learn_rules or self.auxiliaries.have_losses:
            rows = self.replay.window(numbers, config.unroll_steps)
            following = under(
                "next_inputs", read(xp.reshape(xp.where(window.real[:-1], rows, numbers), (-1,)))
            )
        bootstraps = under("next_inputs", read(xp.reshape(window.last, (-1,))))
        return Sample(window, weight, under("inputs", read(numbers)), bootstraps, following)

    def _prepared(self, raw: Sample, which: tf.Tensor | None) -> Sample:
        window = raw.window
        if self._mirrors:
            action, policy = self._mirrors.moves, self._mirrors.policy
            window = window._replace(
                action=action(window.action, which), policy=policy(window.policy, which)
            )
        seen = (self._seen(x, which) for x in (raw.observation, raw.bootstraps, raw.following))
        return Sample(window, raw.weight, *seen)

    def _first_steps(self, sample: Sample) -> Batch:
        window, size = sample.window, self.config.batch_size
        discount = self.policy.discount * (
            2 * window.again[0] - 1 if self.config.learn_rules else 1
        )
        return Batch(
            sample.observation,
            self.policy.action_vector({"action": window.action[0]}),
            window.reward[0],
            tf.where(window.over[1], 0.0, tf.cast(discount, tf.float32)),
            {name: x[:size] for name, x in sample.following.items()},
            sample.weight,
        )

    def _pick_graph(self) -> tf.Tensor:
        pick_key = key(self.config.seed, "reanalyse", self.table.added)
        return self.table.pick(self.config.reanalysed_per_round, pick_key)

    def _reanalyse_graph(self, numbers: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        found = self.policy.search_again(inputs, self.table.added)
        self.table.revise(numbers, found.value, found.policy)
        return tf.reduce_mean(found.value)

    def _revise_graph(self) -> None:
        def reanalyse() -> tf.Tensor:
            numbers = self._pick_graph()
            return self._reanalyse_graph(numbers, under("inputs", self.replay.gather(numbers)))

        if self.config.reanalyse:
            warm = self.table.added >= self.config.learning_starts
            tf.cond(warm, reanalyse, lambda: tf.constant(0.0))

    def reanalyse(self) -> None:
        """Search a round's share of a host replay again, once warm-up is over."""
        if self.config.reanalyse and self.replay.count >= self.config.learning_starts:
            numbers = self._pick()
            self._reanalyse(numbers, under("inputs", self.replay.read(numbers)))


def make_policy(spec: EnvSpec, config: MuZeroConfig) -> SearchPolicy:
    """The model and its search."""
    return (SampledPolicy if is_sampled(spec.solo.action) else SearchPolicy)(spec, config)


def make_agent(
    spec: EnvSpec, config: MuZeroConfig, learner: type[MuZeroLearner] = MuZeroLearner
) -> MuZeroAgent:
    """The same, with a learner and a replay."""
    return MuZeroAgent(make_policy(spec, config), config, learner=learner)

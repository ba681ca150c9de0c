"""What MuZero's and AlphaZero's policies share: the mover's view, and exploring."""

from contextlib import AbstractContextManager
from typing import Any

from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.settings.search import SearchConfig
from tfddpg.core.records import Actions, GroupObservation, Observations, PolicyOutput
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.games.tensor_games import movers_views
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.weights import Tensors
from tfddpg.ops.actions import ILLEGAL
from tfddpg.ops.keys import Key
from tfddpg.ops.products import mixed_precision
from tfddpg.ops.schedules import factor_at
from tfddpg.ops.support import Support
from tfddpg.runtime.backend import tf
from tfddpg.search.searching import Result

#: In a game, the input that holds [B, P] whose turn it is. No network sees it.
TURN = "turn"


class SearchingPolicy(BasePolicy):
    """A decision records the `action`, from 0, and the search's `policy` and `value`. A greedy one
    also has the `shares` of the visits.

    A subclass writes `decide`, and `guess`: the network's [B, A] logits and the mover's [B] value.

    Attributes:
        reward_unit: What a reward of 1 in its model is in the task's own units.
    """

    searches = True

    def __init__(
        self,
        spec: EnvSpec,
        config: SearchConfig,
        preprocessor: Preprocessor,
        network: Any,
    ) -> None:
        self.support: Support = network.support
        weights = network.blocks | self.support.variables
        self.reward_unit = tf.Variable(1.0, trainable=False)
        if getattr(config, "normalize_rewards", False):
            weights["value_range/unit"] = self.reward_unit
        super().__init__(spec, config, preprocessor, weights, convolves=network.convolves)
        self.head, self.actions = self.heads[spec.solo.name], preprocessor.options

    def guess(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """From raw inputs, in the graph."""
        raise NotImplementedError

    def exploring(self, size: int, tick: tf.Tensor, mode: str) -> tuple[Key | None, tf.Tensor]:
        """The key and the temperature of a search."""
        config = self.config
        key = (
            Key.of(config.seed, "search", share.rows(size)).fold(tick) if mode != "greedy" else None
        )
        factor = factor_at(config.temperature_schedule, self.steps(tick, size), config.last_step)
        return key, config.temperature * (factor if mode == "train" else 1.0)

    def rounding(self, mode: str) -> AbstractContextManager[None]:
        """Lets the searches of training multiply in bfloat16, as its updates do."""
        return mixed_precision(self.config.mixed_precision and mode == "train")

    def conclude(
        self, found: Result, legal: tf.Tensor, key: Key | None, tick: tf.Tensor, mode: str
    ) -> PolicyOutput:
        """The search's move, or now and then a random one. Every player's place holds it."""
        config, size = self.config, legal.shape[0]
        action, policy, epsilon = found.action, found.policy, config.epsilon
        if mode == "train" and config.warms_up_at_random:  # an untrained search teaches nothing
            warming = self.steps(tick, size) < config.learning_starts
            flags = tf.cast(legal, tf.float32)
            policy = tf.where(warming, flags / tf.reduce_sum(flags, axis=1, keepdims=True), policy)
            epsilon = tf.where(warming, 1.0, epsilon)
        if key:
            at_random = tf.argmax(tf.where(legal, key.uniform([self.actions]), -1.0), axis=1)
            action = tf.where(key.uniform() < epsilon, at_random, action)
        record = {"action": action, "policy": policy, "value": found.value}
        if mode == "greedy":
            record["shares"] = found.visits / tf.reduce_sum(found.visits, axis=1, keepdims=True)
        return PolicyOutput(self._to_env(action), record, {})

    def _to_env(self, action: tf.Tensor) -> Actions:
        group, leaves = self.spec.solo, self.head.to_env({"picks": action[:, None]})
        return {group.name: {n: tf.tile(x, [1, len(group.players)]) for n, x in leaves.items()}}

    def without_search(self, inputs: Tensors) -> tuple[PolicyOutput, Tensors]:
        """The policy network's best move, and its `probabilities` and `value`, in the graph."""
        logits, value = self.guess(inputs)
        logits = tf.where(inputs[LEGAL], logits, ILLEGAL)
        policy_output = PolicyOutput(self._to_env(tf.argmax(logits, axis=1)), {}, {})
        return policy_output, self._shown(tf.nn.softmax(logits), value)

    def _shown(self, probabilities: tf.Tensor, value: tf.Tensor) -> Tensors:
        return {"probabilities": probabilities, "value": value * self.reward_unit}

    def exported(
        self, inputs: Tensors, memory: Tensors, search: bool
    ) -> tuple[PolicyOutput, Tensors]:
        if not search:
            return self.without_search(inputs)
        output = self.decide(inputs, memory, tf.constant(0, tf.int64), "greedy")
        return output, self._shown(output.record["policy"], output.record["value"])

    def probabilities_in_graph(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """The search's policy."""
        return {"probabilities": self.exported(inputs, memory, self.searches)[1]["probabilities"]}

    def action_vector(self, record: Tensors) -> tf.Tensor:
        return tf.one_hot(tf.cast(record["action"], tf.int32), self.head.size)

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """The inputs of the player to move."""
        if not self.spec.turns:
            return super().observe(observations, previous)
        seat, leaves, legal = movers_views(observations)
        leaves = {name: x[:, None] for name, x in leaves.items()}
        own = GroupObservation(leaves, seat, seat, None if legal is None else legal[:, None])
        return super().observe(Observations({self.head.name: own}), previous) | {TURN: seat}

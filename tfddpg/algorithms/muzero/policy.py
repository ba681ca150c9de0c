"""MuZero's policy: a search with the model, from what the player to move sees."""

from functools import partial

from tfddpg.agents.policy import BasePolicy
from tfddpg.algorithms.muzero.config import OWN_MODELS, MuZeroConfig
from tfddpg.algorithms.muzero.keras_model import KerasModel
from tfddpg.algorithms.muzero.networks import DenseModel, Model, ResidualModel
from tfddpg.core.records import Actions, GroupObservation, Observations, PolicyOutput
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.weights import Tensors
from tfddpg.ops.actions import ILLEGAL
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.keys import Key
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf
from tfddpg.search.searching import Result, search_in_graph

#: In a game, the input that holds [B, 2] whose turn it is. No network sees it.
TURN = "turn"


def make_model(preprocessor: Preprocessor, config: MuZeroConfig) -> Model:
    """The kind of model that the settings and the observation call for."""
    if config.representation:
        return KerasModel(preprocessor, config, {r: config.own_model(r) for r in OWN_MODELS})
    return (ResidualModel if config.is_residual(len(preprocessor.images)) else DenseModel)(
        preprocessor, config
    )


class SearchPolicy(BasePolicy):
    """A decision records the `action`, from 0, and the search's `policy` and `value`. A greedy one
    also has the `shares` of the visits.

    Attributes:
        discount: Between a move and the next. It is negative where that is the opponent's.
    """

    searches = True

    def __init__(self, spec: EnvSpec, config: MuZeroConfig, model: Model | None = None) -> None:
        preprocessor = Preprocessor.of(spec.solo, config)
        self.model = model or make_model(preprocessor, config)
        super().__init__(
            spec, config, preprocessor, self.model.blocks, convolves=self.model.convolves
        )
        self.head = self.heads[spec.solo.name]
        self.discount = -config.gamma if spec.turns else config.gamma

    def search(
        self, inputs: Tensors, key: Key | None = None, temperature: tf.Tensor | float = 1.0
    ) -> Result:
        """Search from raw inputs, in the graph."""
        root = self.model.root(self.model.represent(self.normalise(inputs)))
        step = partial(self.model.recurrent, self.discount)
        widest = max(self.config.net_arch, default=0)
        return search_in_graph(root, step, self.config, inputs[LEGAL], key, temperature, widest)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Choose actions. In a game, both players' places hold the mover's."""
        config, (size, actions) = self.config, inputs[LEGAL].shape
        key = (
            None if mode == "greedy" else Key.of(config.seed, "search", share.rows(size)).fold(tick)
        )
        factor = factor_at(config.temperature_schedule, self.steps(tick, size), config.last_step)
        found = self.search(inputs, key, config.temperature * (factor if mode == "train" else 1.0))
        action, policy, epsilon = found.action, found.policy, config.epsilon
        if mode == "train" and config.warms_up_at_random:  # an untrained search teaches nothing
            warming = self.steps(tick, size) < config.learning_starts
            legal = tf.cast(inputs[LEGAL], tf.float32)
            policy = tf.where(warming, legal / tf.reduce_sum(legal, axis=1, keepdims=True), policy)
            epsilon = tf.where(warming, 1.0, epsilon)
        if key:
            at_random = tf.argmax(tf.where(inputs[LEGAL], key.uniform([actions]), -1.0), axis=1)
            action = tf.where(key.uniform() < epsilon, at_random, action)
        record = {"action": action, "policy": policy, "value": found.value}
        if mode == "greedy":
            record["shares"] = found.visits / tf.reduce_sum(found.visits, axis=1, keepdims=True)
        return PolicyOutput(self._to_env(action), record, memory)

    def _to_env(self, action: tf.Tensor) -> Actions:
        group, leaves = self.spec.solo, self.head.to_env({"picks": action[:, None]})
        return {group.name: {n: tf.tile(x, [1, len(group.players)]) for n, x in leaves.items()}}

    def without_search(self, inputs: Tensors) -> tuple[PolicyOutput, Tensors]:
        """The policy network's best move, and its `probabilities` and `value`, in the graph."""
        _, logits, value = self.model.root(self.model.represent(self.normalise(inputs)))
        logits = tf.where(inputs[LEGAL], logits, ILLEGAL)
        policy_output = PolicyOutput(self._to_env(tf.argmax(logits, axis=1)), {}, {})
        return policy_output, {"probabilities": tf.nn.softmax(logits), "value": value}

    def exported(
        self, inputs: Tensors, memory: Tensors, search: bool
    ) -> tuple[PolicyOutput, Tensors]:
        if not search:
            return self.without_search(inputs)
        output = self.decide(inputs, memory, tf.constant(0, tf.int64), "greedy")
        return output, {"probabilities": output.record["policy"], "value": output.record["value"]}

    def probabilities_in_graph(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """The search's policy."""
        return {"probabilities": self.search(inputs).policy}

    def action_vector(self, record: Tensors) -> tf.Tensor:
        return tf.one_hot(tf.cast(record["action"], tf.int32), self.head.size)

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """The inputs of the player to move."""
        if not self.spec.turns:
            return super().observe(observations, previous)
        name, view = self.head.name, observations.views[self.head.name]
        second = view.acting[:, 1]

        def movers(x: Array) -> Array:
            xp = ops_for(x)
            return xp.where(xp.reshape(second, (-1, *[1] * (len(x.shape) - 1))), x[:, 1:], x[:, :1])

        leaves = {name: movers(x) for name, x in view.observation.items()}
        own = GroupObservation(
            leaves, view.alive, view.acting, None if view.legal is None else movers(view.legal)
        )
        return super().observe(Observations({name: own}), previous) | {TURN: view.acting}

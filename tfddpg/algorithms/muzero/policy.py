"""MuZero's policy: a search with the model, from what the player to move sees."""

from functools import partial

import numpy as np

from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.keras_model import KerasModel
from tfddpg.algorithms.muzero.networks import DenseModel, Model, ResidualModel
from tfddpg.algorithms.shared.solo_policy import SoloPolicy
from tfddpg.core.records import Actions, Decision, Scene, View
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.weights import Tensors
from tfddpg.ops.actions import ILLEGAL, Choices
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import by_mode
from tfddpg.ops.keys import Key
from tfddpg.ops.schedules import factor_at
from tfddpg.search.searching import Result, search_in_graph

#: In a game, the input that holds [B, 2] whose turn it is. No network sees it.
TURN = "turn"


def make_model(layout: Preprocessor, config: MuZeroConfig) -> Model:
    """The kind of model that the settings and the observation call for."""
    if config.representation:
        return KerasModel(layout, config, config.models)
    return (ResidualModel if config.is_residual(len(layout.images)) else DenseModel)(layout, config)


class SearchPolicy(SoloPolicy):
    """A decision records the `action`, from 0, and the search's `policy` and `value`. A greedy one
    also has the `shares` of the visits.

    Attributes:
        discount: Between a move and the next. It is negative where that is the opponent's.
    """

    def __init__(self, spec: EnvSpec, config: MuZeroConfig, model: Model | None = None) -> None:
        layout = Preprocessor.of(spec.solo, config)
        self._config, self.model = config, model or make_model(layout, config)
        super().__init__(spec, config, layout, dict(self.model.blocks))
        self.discount = -config.gamma if spec.turns else config.gamma
        self._choices, self._compiled = Choices(spec.solo.action), by_mode(self._act, "search")

    def search(
        self, inputs: Tensors, key: Key | None = None, temperature: tf.Tensor | float = 1.0
    ) -> Result:
        """Search from raw inputs, in the graph."""
        root = self.model.root(self.model.represent(self.normalise(inputs)))
        step = partial(self.model.recurrent, self.discount)
        widest = max(self._config.net_arch, default=0)
        return search_in_graph(root, step, self._config, inputs[LEGAL], key, temperature, widest)

    def _act(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> Decision:
        config, (size, actions) = self._config, inputs[LEGAL].shape
        key = (
            None if mode == "greedy" else Key.of(config.seed, "search", share.rows(size)).fold(tick)
        )
        factor = factor_at(config.temperature_schedule, share.steps(tick, size), config.last_step)
        found = self.search(inputs, key, config.temperature * (factor if mode == "train" else 1.0))
        action, policy, epsilon = found.action, found.policy, config.epsilon
        if mode == "train" and config.warms_up_at_random:  # an untrained search teaches nothing
            warming = share.steps(tick, size) < config.learning_starts
            legal = tf.cast(inputs[LEGAL], tf.float32)
            policy = tf.where(warming, legal / tf.reduce_sum(legal, axis=1, keepdims=True), policy)
            epsilon = tf.where(warming, 1.0, epsilon)
        if key:
            at_random = tf.argmax(tf.where(inputs[LEGAL], key.uniform([actions]), -1.0), axis=1)
            action = tf.where(key.uniform() < epsilon, at_random, action)
        record = {"action": action, "policy": policy, "value": found.value}
        if mode == "greedy":
            record["shares"] = found.visits / tf.reduce_sum(found.visits, axis=1, keepdims=True)
        return Decision(self._to_env(action), record, memory)

    def _to_env(self, action: tf.Tensor) -> Actions:
        group, leaves = self.spec.solo, self._choices.to_env(action[:, None])
        return {group.name: {n: tf.tile(x, [1, len(group.players)]) for n, x in leaves.items()}}

    def without_search(self, inputs: Tensors) -> tuple[Decision, Tensors]:
        """The policy network's best move, and its `probabilities` and `value`, in the graph."""
        _, logits, value = self.model.root(self.model.represent(self.normalise(inputs)))
        logits = tf.where(inputs[LEGAL], logits, ILLEGAL)
        decision = Decision(self._to_env(tf.argmax(logits, axis=1)), {}, {})
        return decision, {"probabilities": tf.nn.softmax(logits), "value": value}

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Decision:
        """Choose actions. In a game, both players' places hold the mover's."""
        if not isinstance(tick, int):
            return self._act(inputs, memory, tick, mode)
        decision: Decision = self._compiled[mode](inputs, memory, np.array(tick, np.int64))
        return decision

    def observe(self, scene: Scene, previous: Arrays | None) -> Arrays:
        """The inputs of the player to move."""
        view = scene.views[self.spec.solo.name]
        self.masked = self.masked or view.legal is not None
        if not self.spec.turns:
            return self.layout.observe(view, previous)
        second = view.acting[:, 1]

        def movers(x: Array) -> Array:
            xp = ops_for(x)
            return xp.where(xp.reshape(second, (-1, *[1] * (len(x.shape) - 1))), x[:, 1:], x[:, :1])

        leaves = {name: movers(x) for name, x in view.observation.items()}
        own = View(
            leaves, view.alive, view.acting, None if view.legal is None else movers(view.legal)
        )
        return self.layout.observe(own, previous) | {TURN: view.acting}

    def initial_memory(self, size: int) -> Arrays:
        """None."""
        return {}

"""AlphaZero's policy: a search by the game's own rules, guided by the network."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from tfddpg.agents.search_policy import TURN, SearchingPolicy
from tfddpg.algorithms.alphazero.config import AlphaZeroConfig
from tfddpg.algorithms.alphazero.networks import Network
from tfddpg.algorithms.alphazero.python_moves import Outcomes, PythonMoves
from tfddpg.algorithms.alphazero.seats import by_seat, from_the_mover
from tfddpg.core.positions import Games
from tfddpg.core.records import Observations, prefixed, under
from tfddpg.core.seeding import derive, share
from tfddpg.core.spaces import Arrays
from tfddpg.envs.games.tensor_games import TensorGames, TensorRules, movers_views
from tfddpg.envs.tasks.boards.games import BUILT_IN
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.arrays import Array
from tfddpg.parts import EnvSpec, PolicyOutput, Preprocessor, Tensors, tf
from tfddpg.runtime.compiled import by_mode
from tfddpg.search.rules import NEVER
from tfddpg.search.searching import Result, Roots, TreeSearch
from tfddpg.search.tree import Growing, Leaf

#: Where the inputs hold the mover's raw observation, if a position is rebuilt from that.
_SEEN = "seen"


class RulesPolicy(SearchingPolicy):
    """It searches where it is shown the games, or has their rules built in. If not, it plays from
    the network alone.

    A node's state is the game's own, the seat to move, and with `frame_stack` the network's inputs.
    """

    preprocessor: Preprocessor

    def __init__(self, spec: EnvSpec, config: AlphaZeroConfig) -> None:
        preprocessor, self.players = Preprocessor.of(spec.solo, config), len(spec.players)
        self.network = Network(preprocessor, self.players, config)
        super().__init__(spec, config, preprocessor, self.network)
        self._game: Any = BUILT_IN[config.rules]() if config.rules else None
        self._rules = TensorRules(self._game) if self._game else None
        self._plays_alone = config.eval_simulations == 0
        self.searches = self._rules is not None and not self._plays_alone
        self._compiled_for = lru_cache(4)(lambda rules: by_mode(partial(self._on, rules), "search"))
        self._steps = [by_mode(f, "search") for f in (self._begin, self._extend, self._finish)]

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        seen = prefixed(_SEEN, movers_views(observations).observation) if self._rules else {}
        return super().observe(observations, previous) | seen

    # The pieces of a search, in the graph

    def _evaluate(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        logits, values = self.network(self.normalise(inputs))
        return logits, self.network.support.decode(values)

    def guess(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        logits, values = self._evaluate(inputs)
        return logits, values[:, 0]

    def _seat(self, inputs: Tensors) -> tf.Tensor:
        return (
            tf.cast(inputs[TURN], tf.float32)
            if self.spec.turns
            else tf.ones([inputs[LEGAL].shape[0], 1])
        )

    def _node(self, state: Any, seat: tf.Tensor, inputs: Tensors) -> tuple[Any, ...]:
        stacked = self.preprocessor.columns.keys() - {LEGAL} if self.has_memory else ()
        return state, seat, {name: inputs[name] for name in stacked}

    def _planted(
        self, state: Any, seat: tf.Tensor, inputs: Tensors, tick: tf.Tensor, mode: str
    ) -> tuple[Roots, TreeSearch, Growing]:
        settings, (logits, value) = self.config.searching(mode), self.guess(inputs)
        logits = tf.where(inputs[LEGAL], logits, NEVER)
        roots = Roots.of(logits, settings, *self.exploring(logits.shape[0], tick, mode))
        search = TreeSearch(roots, settings)
        return roots, search, search.plant(self._node(state, seat, inputs), value, self.players)

    def _leaf(self, node: Any, state: Any, outcomes: Outcomes) -> Leaf:
        (_, acted, stacked), (views, reward, ended, is_open) = node, outcomes
        seat, leaves = tf.cast(views.seat, tf.float32), views.observation.items()
        inputs = self.preprocessor({name: x[:, None] for name, x in leaves}, stacked)
        logits, values = self._evaluate(inputs)
        if views.legal is not None:
            logits = tf.where(views.legal, logits, NEVER)
        value = tf.where(ended[:, None], 0.0, by_seat(values, seat))
        discount = tf.where(ended, 0.0, float(self.config.gamma))
        state = self._node(state, seat, inputs)
        return Leaf(state, reward, discount, logits, value, (acted, seat), is_open)

    def _concluded(
        self, found: Result, seat: tf.Tensor, legal: tf.Tensor, tick: tf.Tensor, mode: str
    ) -> PolicyOutput:
        """A greedy decision records the mover's value. Any other records each seat's."""
        key = self.exploring(legal.shape[0], tick, mode)[0]
        if mode == "greedy":
            found = found._replace(value=from_the_mover(found.value, seat)[:, 0])
        output = self.conclude(found, legal, key and key.fold(0), tick, mode)
        return output._replace(record=output.record | {"seat": seat})

    # With rules in TensorFlow, or with none

    def _on(
        self, rules: TensorRules, state: Any, inputs: Tensors, tick: tf.Tensor, mode: str
    ) -> PolicyOutput:
        seat = tf.cast(rules.views(state).seat, tf.float32)
        _, search, tree = self._planted(state, seat, inputs, tick, mode)
        dice = (derive(self.config.seed, "dice") >> 2) + tick

        def expand(node: Any, move: tf.Tensor, simulation: tf.Tensor) -> Leaf:
            state, reward, ended, views = rules.move(node[0], move, dice, simulation)
            return self._leaf(node, state, Outcomes(views, reward, ended, ended | rules.has_dice))

        with self.rounding(mode):
            found = search.result(search.grow(tree, expand))
        return self._concluded(found, seat, inputs[LEGAL], tick, mode)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Choose actions from the observation alone."""
        if self._rules and (mode == "train" or not self._plays_alone):
            state = self._game.state_from(self.spec.solo.observation.join(under(_SEEN, inputs)))
            return self._on(self._rules, state, inputs, tick, mode)
        legal, seat, (logits, values) = inputs[LEGAL], self._seat(inputs), self._evaluate(inputs)
        exploring = self.exploring(legal.shape[0], tick, mode)
        logits, prior, noise = Roots.of(tf.where(legal, logits, NEVER), self.config, *exploring)
        found = Result(
            tf.argmax(logits + noise, axis=1), prior, by_seat(values, seat), prior, prior
        )
        return self._concluded(found, seat, legal, tick, mode)

    # With rules in Python

    def _begin(self, inputs: Tensors, tick: tf.Tensor, mode: str) -> tuple[Any, ...]:
        roots, search, tree = self._planted((), self._seat(inputs), inputs, tick, mode)
        return roots, tree, search.descend(tree, tf.constant(0))

    def _extend(
        self, roots: Roots, tree: Growing, at: Any, done: tf.Tensor, outcomes: Outcomes, mode: str
    ) -> tuple[Any, ...]:
        search = TreeSearch(roots, settings := self.config.searching(mode))
        tree = search.attach(
            tree, done, at, self._leaf(search.states_at(tree, at[0]), (), outcomes)
        )
        return tree, search.descend(tree, tf.minimum(done + 1, settings.num_simulations - 1))

    def _finish(
        self, roots: Roots, tree: Growing, inputs: Tensors, tick: tf.Tensor, mode: str
    ) -> PolicyOutput:
        found = TreeSearch(roots, self.config.searching(mode)).result(tree)
        return self._concluded(found, self._seat(inputs), inputs[LEGAL], tick, mode)

    def _on_the_host(self, games: Games, inputs: Arrays, tick: int, mode: str) -> PolicyOutput:
        """Each simulation is a move in every game, and then one call of the network for all."""
        begin, extend, finish = (step[mode] for step in self._steps)
        rows, now = share.rows(len(inputs[LEGAL])), np.array(tick, np.int64)
        seeds = [derive(self.config.seed, "dice", tick, row) for row in rows]
        moves = PythonMoves(self.spec.solo, [games.at(*each) for each in enumerate(seeds)])
        roots, tree, at = begin(inputs, now)
        for done in range(self.config.searching(mode).num_simulations):
            tree, at = extend(roots, tree, at, np.array(done, np.int32), moves.play(*at))
        output: PolicyOutput = finish(roots, tree, inputs, now)
        return output

    def act_on(
        self, games: Games, inputs: Arrays, memory: Arrays, tick: Array, mode: str
    ) -> PolicyOutput:
        """As `act`. Built-in rules are quicker than those of a game in Python, and are the same."""
        if self._rules or (self._plays_alone and mode != "train"):
            return self.act(inputs, memory, tick, mode)
        if not isinstance(games, TensorGames):
            return self._on_the_host(games, inputs, tick, mode)
        if not isinstance(tick, int):
            return self._on(games.rules, games.state, inputs, tick, mode)
        search = self._compiled_for(games.rules)[mode]
        output: PolicyOutput = search(games.state, inputs, np.array(tick, np.int64))
        return output

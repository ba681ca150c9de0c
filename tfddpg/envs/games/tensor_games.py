"""Positions of environments written in TensorFlow: a batch in the graph, or one on the host."""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.positions import Moved, Position, View
from tfddpg.core.records import NO_REQUIREMENTS, Observations
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.envs.tensor.env import TensorFlowEnv
from tfddpg.envs.tensor.rules import Carry, Rules
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested


class Views(NamedTuple):
    """What the player to move sees in each of B games."""

    seat: Array  # [B, P] bool
    observation: Arrays  # by leaf, [B, ...]
    legal: Array | None  # [B, A]


def movers_views(observations: Observations) -> Views:
    """From what everyone sees, on the host or in the graph. With no one to move, the first's."""
    (view,) = observations.views.values()

    def movers(x: Array) -> Array:
        xp, own = ops_for(x), x[:, 0]
        for seat in range(1, view.acting.shape[1]):
            acts = xp.reshape(view.acting[:, seat], (-1, *[1] * (len(own.shape) - 1)))
            own = xp.where(acts, x[:, seat], own)
        return own

    leaves = {name: movers(x) for name, x in view.observation.items()}
    return Views(view.acting, leaves, None if view.legal is None else movers(view.legal))


class TensorRules:
    """A task's moves as pure functions of its state, with no time limit.

    Two are equal if they are of the same object, so that what was compiled for one serves both.
    """

    def __init__(self, env: TensorFlowEnv, repeat: int = 1) -> None:
        self.env, self._repeat = env, repeat
        self.compiled_move = Nested(self.move, "move")
        self.compiled_views = Nested(self.views, "views")

    def __hash__(self) -> int:
        return id(self.env)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorRules) and (id(other.env), other._repeat) == (
            id(self.env),
            self._repeat,
        )

    def _for(self, state: Any) -> Rules:
        size = tf.nest.flatten(state)[0].shape[0]
        more = share.rows(size).start, self._repeat
        return Rules(self.env, size, None, 0, "looking ahead", NO_REQUIREMENTS, *more)

    def views(self, state: Any) -> Views:
        """What the players to move see."""
        return movers_views(self._for(state).observations(state))

    def move(
        self, state: Any, move: tf.Tensor, seed: tf.Tensor, throw: tf.Tensor
    ) -> tuple[Any, tf.Tensor, tf.Tensor, Views]:
        """The next state, the [B, P] rewards, whether each game has ended, and the next views.

        Dice fall by the two whole numbers `seed` and `throw`.
        """
        rules = self._for(state)
        group, counters = (
            rules.group,
            (tf.fill(move.shape, tf.cast(x, tf.int64)) for x in (seed, throw)),
        )
        action = tf.cast(move + int(group.action.low), group.action.dtype)
        actions = {group.name: {"": tf.tile(action[:, None], [1, len(group.players)])}}
        carry, step = rules.move(Carry(state, *counters), actions)
        return carry.state, step.reward[group.name], step.terminated, movers_views(step.final)

    @cached_property
    def has_dice(self) -> bool:
        """Whether a step draws random numbers. Every move then counts as one of chance."""

        def moved(seed: tf.Tensor) -> Any:
            rules = self._for(tf.zeros([1]))
            start = rules.start(tf.zeros([1], tf.int64)).state
            return self.move(start, tf.zeros([1], tf.int32), seed, tf.constant(0))[:3]

        traced = tf.function(moved, autograph=False).get_concrete_function(
            tf.TensorSpec([], tf.int64)
        )
        waiting, met = [x.op for x in traced.outputs], set()
        while waiting:
            if (operation := waiting.pop()) not in met:
                met.add(operation)
                waiting += [x.op for x in operation.inputs]
        return traced.inputs[0].op in met


class TensorPosition:
    """One game, whose every move is a compiled call."""

    def __init__(self, rules: TensorRules, state: Any, seed: int) -> None:
        self._rules, self._state, self._views = rules, state, None
        self._dice = np.random.default_rng(seed)

    def view(self) -> View:
        """What the player to move sees."""
        seat, leaves, legal = self._views or self._rules.compiled_views(self._state)
        count = int(self._rules.env.action_space.n)  # type: ignore[attr-defined]
        legal = np.ones(count, bool) if legal is None else legal[0]
        return View(int(seat[0].argmax()), {name: x[0] for name, x in leaves.items()}, legal)

    def play(self, move: int) -> Moved:
        """Make a legal move."""
        throw = np.array(self._dice.integers(2**62))
        self._state, reward, ended, self._views = self._rules.compiled_move(
            self._state, np.array([move], np.int32), throw, throw
        )
        return Moved(reward[0], bool(ended[0]), False, self._rules.has_dice)

    def copy(self) -> "TensorPosition":
        """A state never changes, so it is shared."""
        return copy.copy(self)


class TensorGames(NamedTuple):
    """The [B, ...] state of a batch, as arrays or as tensors, and its rules."""

    rules: TensorRules
    state: Any
    wanted: np.ndarray | None = None

    def at(self, row: int, seed: int) -> Position | None:
        """One game, with dice of its own."""
        if self.wanted is not None and not self.wanted[row]:
            return None
        state = tf.nest.map_structure(lambda x: x[row : row + 1], self.state)
        return TensorPosition(self.rules, state, seed)

    def only(self, wanted: np.ndarray) -> "TensorGames":
        """The same, with a move wanted only in these rows."""
        return self._replace(wanted=wanted)

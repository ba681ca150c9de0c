"""A league as one policy: it seats members as an episode begins, and lets them act."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfddpg.agents.policy import ExportPart
from tfddpg.algorithms.registry import make_policy
from tfddpg.core.errors import InputError
from tfddpg.core.records import Observations, PolicyOutput, State, prefixed, under
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.league.config import LeagueConfig
from tfddpg.league.lineup import Role
from tfddpg.league.matchmaking import among_learners
from tfddpg.league.policy_stack import PolicyStack
from tfddpg.league.pool import USUAL
from tfddpg.nn.team_inputs import ACTING, ALIVE
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import by_mode

#: [B, P] the slot that plays for each player. In the memory it is -1 until it is drawn.
SEAT = "seat"
OUTCOME = "outcome"


def as_rows(role: Role, named: Arrays) -> Arrays:
    """A role's [B, U, ...] arrays as [B * U, ...]."""
    own = under(role.key, named)
    return {name: ops_for(x).reshape(x, (-1, *x.shape[2:])) for name, x in own.items()}


def _by_env(role: Role, rows: Arrays) -> Arrays:
    shaped = {n: ops_for(x).reshape(x, (-1, role.units, *x.shape[1:])) for n, x in rows.items()}
    return prefixed(role.key, shaped)


class LeaguePolicy:
    """Inputs, records and memory are those of each role's policy, as [B, U, ...] under its key.

    Beside them, inputs have the [B, P] `alive`, `acting` and `outcome` of all players, and the
    other two their `seat`.

    Attributes:
        seater: If set, it seats training games in place of the odds: from a number that tells the
            game from all others, to [P] slots.
    """

    def __init__(self, spec: EnvSpec, config: LeagueConfig) -> None:
        self.spec, self.lineup, self._seed = spec, config.lineup(spec), config.seed
        self.pool, self._config, self.extras = config.pool(spec), config, config.learnt_extras(spec)
        self.stacks = {
            role.key: PolicyStack(
                make_policy(config.learner, role.spec, config.of_learner(role, 0)), config.slots
            )
            for role in self.lineup.roles
        }
        self.seater: Callable[[int], np.ndarray] | None = None
        self._training, self._playing = (
            tf.Variable(tf.zeros([config.slots**2]), trainable=False) for _ in range(2)
        )
        self._compiled = by_mode(self._act, "league")
        self.train_by(among_learners(self.pool))
        self.choose(USUAL)

    @property
    def has_memory(self) -> bool:
        """Whether a member has a memory, or a mixture's draw must be kept."""
        return self.mixes or self.members_remember

    @property
    def members_remember(self) -> bool:
        """Whether a member has a memory."""
        return any(stack.policy.has_memory for stack in self.stacks.values())

    @property
    def masked(self) -> bool | None:
        """As for any policy."""
        each = [c.policy.masked for c in self.stacks.values() if c.policy.masked is not None]
        return any(each) if each else None

    def choose(self, name: str) -> None:
        """Say which member or mixture plays outside training."""
        weights = self.pool.weights(name)
        self.chosen, self.mixes = name, name not in self.pool.members
        self._playing.assign(_thresholds(np.outer(*weights)))

    def train_by(self, odds: np.ndarray) -> None:
        """Set the [slots, slots] chances of the pairs in training."""
        self._training.assign(_thresholds(odds))

    def member(self, role: Role, slot: int) -> Any:
        """The role's own policy with a slot's weights, until the league is next used."""
        stack = self.stacks[role.key]
        stack.load(slot)
        return stack.policy

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """Network inputs."""
        views = [observations.views[group.name] for group in self.spec.groups]
        xp = ops_for(next(iter(views[0].observation.values())))
        inputs: Arrays = {}
        for role in self.lineup.roles:
            before = previous and as_rows(role, previous)
            inputs |= _by_env(
                role, self.stacks[role.key].policy.observe(role.observations(observations), before)
            )
        untold = [np.full(view.alive.shape, np.nan, np.float32) for view in views]
        told = [no if v.outcome is None else v.outcome for v, no in zip(views, untold, strict=True)]
        return inputs | {
            ALIVE: xp.concat([view.alive for view in views]),
            ACTING: xp.concat([view.acting for view in views]),
            OUTCOME: xp.concat(told),
        }

    def initial_memory(self, size: int) -> Arrays:
        """No one is seated yet."""
        memory = {SEAT: np.full((size, len(self.spec.players)), -1, np.int32)}
        for role in self.lineup.roles:
            memory |= _by_env(role, self.stacks[role.key].policy.initial_memory(size * role.units))
        return memory

    def _draw(self, size: int, tick: tf.Tensor, mode: str) -> tf.Tensor:
        thresholds = self._training if mode == "train" else self._playing
        drawn = Key.of(self._seed, "seats", share.rows(size)).fold(tick).uniform([1])
        pair = tf.reduce_sum(tf.cast(drawn >= thresholds, tf.int32), axis=1, keepdims=True)
        return tf.where(self.lineup.sides.of == 0, pair // self.pool.slots, pair % self.pool.slots)

    def _act(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        seats = memory[SEAT]
        seats = tf.where(seats < 0, self._draw(seats.shape[0], tick, mode), seats)
        acting = tf.where(inputs[ACTING], seats, -1)
        actions, record, after = [], {SEAT: seats}, {SEAT: seats}
        for role in self.lineup.roles:
            own = tf.gather(seats if role.spec.team else acting, role.players[:, 0], axis=1)
            rows = as_rows(role, inputs), as_rows(role, memory), tf.reshape(own, [-1])
            policy_output = self.stacks[role.key].act(*rows, tick, mode)
            actions.append(policy_output.actions)
            record |= _by_env(role, policy_output.record)
            after |= _by_env(role, policy_output.memory)
        return PolicyOutput(self.lineup.join(actions), record, after)

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """Choose actions, with one pass for each member that is playing."""
        if not isinstance(tick, int):
            return self._act(inputs, memory, tick, mode)
        if self.seater and mode == "train":
            seats = memory[SEAT].copy()
            for env in np.flatnonzero(seats[:, 0] < 0).tolist():
                seats[env] = self.seater(tick * len(seats) + env)
            memory = memory | {SEAT: seats}
        policy_output: PolicyOutput = self._compiled[mode](inputs, memory, np.array(tick, np.int64))
        return policy_output

    def probabilities(self, inputs: Arrays, memory: Arrays) -> Arrays:
        """Those of the member that has been chosen."""
        if self.mixes:
            raise InputError(
                f"The {self.chosen} is a draw among snapshots, so it has no probabilities of its "
                "own. Load one of them with policy=NAME."
            )
        size, by_player = len(inputs[ALIVE]), dict[int, np.ndarray]()
        for role in self.lineup.roles:
            member = self.member(role, self.pool.members[self.chosen])
            found = member.probabilities(as_rows(role, inputs), as_rows(role, memory))
            for group, chances in found.items():
                players = role.players.reshape(role.units, -1)[:, role.spec.places[group]].ravel()
                own = chances.reshape(size, len(players), -1).swapaxes(0, 1)
                by_player |= dict(zip(players.tolist(), own, strict=True))
        everyone = range(len(self.spec.players))
        return {
            group: np.stack([by_player[player] for player in everyone[place]], axis=1)
            for group, place in self.spec.places.items()
            if place.start in by_player
        }

    def export_parts(self, make: object) -> list[ExportPart]:
        """Those of each role of the member that has been chosen."""
        parts, everyone, config = [], self.spec.players, self._config
        for role in self.lineup.roles:
            member = self.member(role, self.pool.members[self.chosen])
            own = member.export_parts(
                partial(make_policy, config.learner, config=config.of_learner(role, 0))
            )
            by_part = role.players.T if role.spec.team else [role.players.ravel()]
            for part, players in zip(own, by_part, strict=True):
                name = part.name if role.spec.team else role.name
                parts.append(part._replace(name=name, agents=[everyone[p] for p in players]))
        return parts

    def state(self) -> State:
        """Every member's weights, as `ROLE/MEMBER/...`, the payoffs and the odds in training."""
        state = self.pool.state()
        state.arrays["odds"] = self._training.numpy()
        for key, stack in self.stacks.items():
            for name, slot in self.pool.in_play.items():
                state.arrays |= prefixed(f"{key}/{name}", stack.arrays(slot))
        state.meta["masked"] = {key: stack.policy.masked for key, stack in self.stacks.items()}
        return state

    def restore(self, state: State) -> None:
        """Take them from `state`."""
        self.pool.restore(state)
        if state.arrays["odds"].shape == self._training.shape:
            self._training.assign(state.arrays["odds"])
        for key, stack in self.stacks.items():
            stack.policy.masked = state.meta["masked"][key]
            for name, slot in self.pool.in_play.items():
                if (arrays := under(f"{key}/{name}", state.arrays)) or name in self.pool.members:
                    stack.assign(slot, arrays)


def _thresholds(odds: np.ndarray) -> np.ndarray:
    """A number below 1 passes as many of these as the pair that it draws has before it."""
    sums = np.cumsum(odds.ravel())
    thresholds: np.ndarray = (sums / sums[-1]).astype(np.float32)
    return thresholds

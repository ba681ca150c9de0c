"""Whatever can take a seat in an evaluation: a policy, chance, a search, a script or a function."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.core.interfaces import Policy, act
from tfddpg.core.padding import without_padding
from tfddpg.core.positions import Games, Position
from tfddpg.core.records import Actions
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays, BadValueError, field_name
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.envs.random_play import Player, Turn
from tfddpg.envs.tasks.boards.rules import Minimax


def _wanted_games(spec: EnvSpec, turn: Turn) -> Games:
    assert turn.games
    acting = np.concatenate([turn.observations.views[g.name].acting for g in spec.groups], axis=1)
    return turn.games().only((turn.wanted & acting).any(axis=1))


class PolicyPlayer:
    """A policy with its memory.

    Args:
        stream: Players of one game need different ones, so that they draw different numbers.
    """

    def __init__(self, make: Callable[[], Policy], mode: str, stream: int = 0) -> None:
        self._make, self.mode, self._stream = make, mode, stream
        self._inputs: Arrays | None = None

    @cached_property
    def policy(self) -> Policy:
        """It is made when it is first needed."""
        return self._make()

    def __call__(self, turn: Turn) -> Actions:
        policy = self.policy
        if not turn.tick:
            self._inputs, self._memory = None, policy.initial_memory(len(turn.episodes))
        self._inputs = policy.observe(turn.observations, self._inputs)
        counter = (self._stream << 48) + (int(turn.episodes[0]) << 24) + turn.tick
        games = turn.games and partial(_wanted_games, policy.spec, turn)
        policy_output = act(policy, games, self._inputs, self._memory, counter, self.mode)
        self._memory = policy_output.memory
        return policy_output.actions


def scripted_player(group: Group, script: Callable[[Any], Any]) -> Player:
    """The environment's own, for all players at once."""

    def play(turn: Turn) -> Actions:
        view = turn.observations.views[group.name]
        answer = script(group.observation.join(view.observation))
        return {group.name: _read(group, answer, view.alive.shape, "the scripted opponent")}

    return play


def one_by_one(spec: EnvSpec, choose: Callable[[Turn, int, Group, int], Any], who: str) -> Player:
    """It asks `choose(turn, row, group, place)` for each action that is wanted."""

    def play(turn: Turn) -> Actions:
        actions = {}
        for group in spec.groups:
            view = turn.observations.views[group.name]
            leaves = actions[group.name] = blank_value(group.action, view.alive.shape)
            for row, place in np.argwhere(turn.wanted[:, spec.places[group.name]] & view.acting):
                action = choose(turn, row, group, place)
                for name, value in _read(group.as_seen_by(place), action, (), who).items():
                    leaves[name][row, place] = value
        return actions

    return play


def minimax_player(spec: EnvSpec, minimax: Minimax, seed: int) -> Player:
    """It draws among its equally good moves."""

    def choose(turn: Turn, row: int, group: Group, place: int) -> Any:
        board = turn.observations.views[group.name].observation["observation"][row, place]
        rng = generator(seed, "opponent", int(turn.episodes[row]), turn.tick)
        return rng.choice(minimax.best_moves(board)) + group.action.low

    return one_by_one(spec, choose, "minimax")


def looking_ahead(
    spec: EnvSpec, moves: Callable[[Position, np.random.Generator], list[int]], seed: int, who: str
) -> Player:
    """It draws among the moves that a function finds in a copy of the game."""

    def play(turn: Turn) -> Actions:
        assert turn.games
        games = turn.games()

        def choose(turn: Turn, row: int, group: Group, place: int) -> Any:
            rng = generator(seed, "opponent", int(turn.episodes[row]), turn.tick)
            position = games.at(row, int(rng.integers(2**31)))
            assert position
            return rng.choice(moves(position, rng)) + group.action.low

        return one_by_one(spec, choose, who)(turn)

    return play


def function_player(
    spec: EnvSpec, function: Callable[[Any, str], Any], who: str = "the opponent's function"
) -> Player:
    """The user's `function(observation, agent)`."""

    def choose(turn: Turn, row: int, group: Group, place: int) -> Any:
        leaves = turn.observations.views[group.name].observation
        seen = without_padding({n: x[row, place].copy() for n, x in leaves.items()}, group, place)
        return function(group.observation.join(seen), group.players[place])

    return one_by_one(spec, choose, who)


def _read(group: Group, action: Any, batch: tuple[int, ...], who: str) -> Arrays:
    try:
        parts = group.action.split(action, "action")
        leaves = group.action.leaves.items()
        return {n: leaf.read(parts[n], field_name("action", n), batch) for n, leaf in leaves}
    except BadValueError as error:
        raise RunError(f"{who} gave bad data: {error}") from None

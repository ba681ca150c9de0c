"""What the players of an OpenSpiel game have seen and done on the way to a position."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfddpg.envs.integrations.openspiel import Game

#: The most positions that a game may have for exact best responses. Liar's dice has 295,000.
MOST_POSITIONS = 400_000
_PROBES = 200


class Decision(NamedTuple):
    """One time that a player is asked for a move.

    Attributes:
        before, move: The number of the same player's previous decision, and what it chose there.
            Both are -1 for its first.
    """

    seat: int
    observation: Any
    legal: np.ndarray
    before: int
    move: int


def in_turns(game: Any) -> Any:
    """The form of a game that OpenSpiel's best responses take."""
    import pyspiel

    at_once = game.get_type().dynamics.name == "SIMULTANEOUS"
    return pyspiel.convert_to_turn_based(game) if at_once else game


def why_too_hard(env: Game) -> str | None:
    """Why exact best responses cannot be worked out, if they cannot."""
    game, kind = env.game, env.game.get_type()
    if game.num_players() != 2:
        return f"it has {game.num_players()} players"
    if kind.chance_mode.name == "SAMPLED_STOCHASTIC" or not kind.provides_information_state_string:
        return "OpenSpiel cannot list its deals and what its players know"
    if _is_too_large(in_turns(game)):
        return f"it has more than {MOST_POSITIONS:,} positions"
    return None


def _is_too_large(game: Any) -> bool:
    """By Knuth's (1975) estimate: the mean over random games of the paths that each stands for."""
    rng, total = np.random.default_rng(0), 0.0
    for _ in range(_PROBES):
        position, paths = game.new_initial_state(), 1.0
        while moves := position.legal_actions():
            paths *= len(moves)
            total += paths / _PROBES
            if total > MOST_POSITIONS:
                return True
            position.apply_action(moves[rng.integers(len(moves))])
    return False


def information_states(game: Any) -> Iterator[tuple[str, Any]]:
    """The name of each, and one of its positions, in a game that is played in turns."""
    seen, waiting = set[str](), [game.new_initial_state()]
    while waiting:
        position = waiting.pop()
        if position.is_player_node() and (name := position.information_state_string()) not in seen:
            seen.add(name)
            yield name, position
        waiting += map(position.child, position.legal_actions())


class Decisions:
    """It lists each decision once, after those that led to it."""

    def __init__(self, env: Game) -> None:
        self._env, self._numbers = env, dict[tuple[Any, ...], int]()
        self.all: list[Decision] = []

    def number_of(self, goal: Any, seat: int) -> int:
        """That of a player's decision in a position of the game, or of its form `in_turns`."""
        moves = iter(move for move in goal.history() if move >= 0)
        position, number, own = self._env.game.new_initial_state(), -1, -1
        at_once = self._env.game.get_type().dynamics.name == "SIMULTANEOUS"
        while True:
            asked = at_once and not position.is_chance_node()  # even with nothing to choose
            if asked or position.current_player() == seat:
                number, own = self._add(position, seat, number, own), 0
            if position.is_simultaneous_node():
                seats = range(position.num_players())
                taken = [next(moves, None) if position.legal_actions(n) else -1 for n in seats]
                if None in taken:
                    return number
                position.apply_actions(taken)
                own = max(taken[seat] or 0, 0)
            elif (move := next(moves, None)) is None:
                return number
            else:
                own = move if position.current_player() == seat else own
                position.apply_action(move)

    def _add(self, position: Any, seat: int, before: int, move: int) -> int:
        seen, legal = self._env.seen_by(position, seat), self._env.legal_for(position, seat)
        leaves = seen.values() if isinstance(seen, dict) else [seen]
        identity = seat, before, move, legal.tobytes(), *(x.tobytes() for x in leaves)
        if identity not in self._numbers:
            self._numbers[identity] = len(self.all)
            self.all.append(Decision(seat, seen, legal, before, move))
        return self._numbers[identity]

"""Players that need nothing but the rules: minimax, and plain Monte Carlo tree search."""

import math
from dataclasses import dataclass, field

import numpy as np

from tfddpg.core.positions import Position

#: A random game that is this long counts as over.
LONGEST_ROLLOUT = 1000
#: UCT's constant, for returns from -1 to 1.
EXPLORATION = math.sqrt(2)
_TIE = 1e-6


def minimax_moves(position: Position, depth: int) -> list[int]:
    """All moves that are as good as any, by the rewards of the next `depth` moves.

    The player to move maximises its lead over the others, and they all minimise it. Dice are thrown
    once on each line.
    """
    view = position.view()

    def after(before: Position, move: int, depth: int, low: float, high: float) -> float:
        moved = (position := before.copy()).play(move)
        own, others = moved.reward[view.seat], np.delete(moved.reward, view.seat)
        gain = float(own - others.sum() / max(len(others), 1))
        if moved.stops or depth == 1:
            return gain
        then, low, high = position.view(), low - gain, high - gain
        ours, values = then.seat == view.seat, []
        for reply in then.moves:
            values.append(value := after(position, reply, depth - 1, low, high))
            low, high = (max(low, value), high) if ours else (low, min(high, value))
            if low >= high:
                break
        return gain + (max if ours else min)(values)

    values, best = {}, -math.inf
    for move in view.moves:
        values[move] = after(position, move, depth, best - 2 * _TIE, math.inf)
        best = max(best, values[move])
    return [move for move, value in values.items() if value > best - _TIE]


@dataclass
class _Edge:
    """A move, its mover's summed returns, and the moves after it by what is then seen."""

    visits: int = 0
    returns: float = 0.0
    later: dict[bytes, dict[int, "_Edge"]] = field(default_factory=dict)


def tree_search_move(position: Position, simulations: int, rng: np.random.Generator) -> int:
    """The most visited move of UCT (Kocsis & Szepesvari 2006), with one random game for each leaf.

    Every simulation throws its own dice, and each throw leads to a node of its own.
    """
    root: dict[int, _Edge] = {}
    for _ in range(simulations):
        game, total = position.copy(), np.zeros(1)
        path: list[tuple[_Edge, int, np.ndarray]] = []
        for _ in range(LONGEST_ROLLOUT):
            view, inside = game.view(), not path or path[-1][0].visits > 0
            if inside:
                edges = path[-1][0].later.setdefault(view.as_bytes(), {}) if path else root
                move = _most_promising(edges, rng.permutation(view.moves).tolist())
                path.append((edges.setdefault(move, _Edge()), view.seat, total))
            else:
                move = view.moves[rng.integers(len(view.moves))]
            moved = game.play(move)
            total = total + moved.reward
            if moved.stops:
                break
        for edge, seat, before in path:
            edge.visits += 1
            edge.returns += (total - before)[seat]
    return max(root, key=lambda move: (root[move].visits, root[move].returns))


def _most_promising(edges: dict[int, _Edge], moves: list[int]) -> int:
    if untried := [move for move in moves if move not in edges]:
        return untried[0]
    spread = math.log(sum(edge.visits for edge in edges.values()))

    def bound(move: int) -> float:
        edge = edges[move]
        return edge.returns / edge.visits + EXPLORATION * math.sqrt(spread / edge.visits)

    return max(moves, key=bound)

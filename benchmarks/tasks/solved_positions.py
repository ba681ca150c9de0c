"""Judging moves of Connect Four by perfect play, with the solver `bitbully`.

A line of a set is the columns played, from 1, and then the score for the player to move.
"""

from functools import cache
from pathlib import Path

import numpy as np
from bitbully import BitBully, Board

#: Pascal Pons's sets, by their files.
SETS = {
    "Test_L3_R1": "end game",
    "Test_L2_R1": "middle game",
    "Test_L1_R1": "opening, easy",
    "Test_L1_R2": "opening, medium",
}
Moves = tuple[int, ...]
_solver = cache(BitBully)


@cache
def outcome(moves: Moves) -> int:
    """1, 0 or -1 as the player to move wins, draws or loses with perfect play."""
    board = Board(list(moves))
    if board.is_game_over():
        return -int(board.has_win())
    return 1 if board.can_win_next() else int(np.sign(_solver().negamax(board, -1, 1)))


def read(file: Path) -> list[Moves]:
    """A set's positions. The solver must agree with every score."""
    positions = []
    for line in file.read_text().splitlines():
        columns, score = line.split()
        positions.append(tuple(int(column) - 1 for column in columns))
        if outcome(positions[-1]) != np.sign(int(score)):
            raise SystemExit(f"The solver disagrees with {file} about {line}.")
    return positions


def harder_middle_games(count: int = 1000) -> list[Moves]:
    """Positions from random play after 15 to 28 moves, that are 14 to 28 moves from the end.

    Pons's set of this kind is not among those above, so this one is made by his definition.
    """
    rng, found = np.random.default_rng(0), {}
    while len(found) < count:
        board, moves = Board(), []
        for _ in range(rng.integers(15, 29)):
            if not (safe := board.legal_moves(non_losing=True)) or board.can_win_next():
                break
            board.play(move := int(rng.choice(safe)))
            moves.append(move)
        else:
            if 14 <= BitBully.score_to_moves_left(_solver().mtdf(board), board) <= 28:
                found[board.uid()] = tuple(moves)
    return list(found.values())


def observation(moves: Moves) -> dict[str, np.ndarray]:
    """What the player to move sees."""
    planes = np.zeros((6, 7, 2), np.int8)
    for number, column in enumerate(moves):
        planes[5 - moves[:number].count(column), column, (len(moves) - number) % 2] = 1
    return {"observation": planes, "action_mask": np.int8(planes[0].sum(axis=1) == 0)}


def mistakes(agent, positions: list[Moves]) -> float:
    """The share of the positions in which the agent's move gives a win or a draw away."""
    seen = [observation(moves) for moves in positions]
    actions, _ = agent.predict({name: np.stack([x[name] for x in seen]) for name in seen[0]})
    after = ((*moves, int(action)) for moves, action in zip(positions, actions, strict=True))
    return float(np.mean([-outcome(moves) < outcome(moves[:-1]) for moves in after]))

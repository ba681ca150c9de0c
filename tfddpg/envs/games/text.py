"""A turn-based game as text, for a person: what they see, and what the moves are called."""

from typing import Any

import numpy as np

from tfddpg.core.masks import MASK_KEY
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import Group
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.integrations.openspiel import OpenSpielGame
from tfddpg.envs.source import inner_of

_CHESS, _CARDS = "pettingzoo.classic.chess.", "pettingzoo.classic.rlcard_envs."
_ON_THE_TABLE = "hand", "public_card", "public_cards", "my_chips", "all_chips", "pot"


def _is_from(env: Team, package: str) -> bool:
    return type(env.unwrapped).__module__.startswith(package)


def move_names(env: Team, moves: list[int]) -> list[str] | None:
    """What the game calls these legal moves of the player whose turn it is, if it has names."""
    game = env.unwrapped
    if name := getattr(inner_of(env) or game, "move_name", None):
        return [str(name(move)) for move in moves]
    if _is_from(env, _CHESS):
        from pettingzoo.classic.chess.chess_utils import action_to_move

        seat = game.possible_agents.index(game.agent_selection)
        return [game.board.san(action_to_move(game.board, move, seat)) for move in moves]
    if _is_from(env, _CARDS):
        actions = list(game.env.actions)
        return [str(getattr(actions[move], "name", actions[move])).lower() for move in moves]
    return None


def _planes(env: Team, observation: Arrays) -> Any:
    planes = observation.get("observation", observation.get(""))
    is_board = planes is not None and planes.ndim == 3 and planes.shape[2] == 2
    return planes if is_board and len(env.agents) == 2 else None


def shows_stones(env: Team, observation: Arrays) -> bool:
    """Whether `picture` draws a board itself, with X for the first player and O for the second."""
    renders = "ansi" in getattr(env.unwrapped, "metadata", {}).get("render_modes", ())
    return not renders and _planes(env, observation) is not None


def picture(env: Team, group: Group, player: str, observation: Arrays, moves: list[int]) -> str:
    """The game's own text if it has any, a board of two planes, or else the observation itself."""
    game, seat = env.unwrapped, list(env.agents).index(player)
    if isinstance(game, OpenSpielGame):
        return game.render(player).rstrip()
    if shows_stones(env, observation):
        return _stones(group, _planes(env, observation), seat, moves)
    if "ansi" in getattr(game, "metadata", {}).get("render_modes", ()):
        before, game.render_mode = getattr(game, "render_mode", None), "ansi"
        text = str(env.env.render())
        game.render_mode = before
        return text.rstrip()
    if _is_from(env, _CARDS):
        known = game.env.get_state(seat)["raw_obs"]
        return "\n".join(f"{n.replace('_', ' ')}: {known[n]}" for n in _ON_THE_TABLE if n in known)
    parts = [(name, x) for name, x in observation.items() if name != MASK_KEY]
    return "\n".join(f"{name}: {x}" if len(parts) > 1 else str(x) for name, x in parts)


def _stones(group: Group, planes: np.ndarray, seat: int, moves: list[int]) -> str:
    marks = np.where(planes[..., seat], "X", np.where(planes[..., 1 - seat], "O", ".")).astype(
        object
    )
    count = int(group.action.high - group.action.low) + 1
    if count == marks.size:
        marks.flat[np.array(moves, int) - int(group.action.low)] = moves
    rows = [*marks, range(count)] if count == marks.shape[1] else list(marks)
    return "\n".join(" ".join(f"{mark:>{len(str(count - 1))}}" for mark in row) for row in rows)

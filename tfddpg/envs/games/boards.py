"""Recognising the games whose rules are built in."""

from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.layers import is_standard
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.games.copying import without_policing
from tfddpg.envs.tasks.boards.rules import BOARDS, Board


def board_of(env: EnvInstance) -> Board | None:
    """Its board, if it is our or PettingZoo's tic-tac-toe or Connect Four, and is unchanged."""
    if not isinstance(env, Team) or without_policing(env.env) is not env.unwrapped:
        return None
    inner = getattr(getattr(env.unwrapped, "parallel", None), "inner", env.unwrapped)
    return BOARDS.get(env.name) if is_standard(inner) else None

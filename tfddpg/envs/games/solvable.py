"""The games in which best responses can be worked out exactly."""

from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.integrations.openspiel import Game
from tfddpg.envs.integrations.openspiel_tree import why_too_hard
from tfddpg.envs.source import inner_of
from tfddpg.envs.tasks.solved import SolvedGame


def openspiel_game(env: EnvInstance) -> Game | None:
    """The OpenSpiel game that an environment is, unless anything may have changed that."""
    inner = env.env if isinstance(env, Team) and env.repeat == 1 else None
    return inner if isinstance(inner, Game) else None


def why_not_solvable(env: EnvInstance) -> str | None:
    """Why it is no such game, if it is none."""
    if isinstance(inner_of(env), SolvedGame):
        return None
    if game := openspiel_game(env):
        return why_too_hard(game)
    return "it is neither one of OpenSpiel's nor one of the built-in small games"

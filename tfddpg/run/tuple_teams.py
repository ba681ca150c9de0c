"""One trial step of an environment with tuples, which shows whether it is a team's, and sound."""

import numpy as np

from tfddpg.core.errors import InputError, RunError
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.tuple_team import TupleTeam, has_tuples
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.adapters.watchdog import watched
from tfddpg.envs.random_play import Turn, random_player


def _step_once(team: Team, seconds: float | None) -> None:
    batch, everyone = GymBatch([team], 0, "look"), np.ones((1, len(team.agents)), bool)
    with watched(seconds):
        turn = Turn(batch.reset(), np.zeros(1, int), 0, everyone)
        batch.step(random_player(team.spec, 0)(turn), restart=False)


def as_a_team(env: EnvInstance, seconds: float | None) -> Team | None:
    """What was taken for a single agent's environment, if it pays a reward to each of several."""
    if isinstance(env, Team | VectorView) or not has_tuples(env):
        return None
    try:
        _step_once(team := Team(TupleTeam(env)), seconds)
    except Exception:  # the run meets the same fault, if it is one, and reports it with its step
        return None
    return team if team.env.pays_each else None


def require_sound_tuples(env: EnvInstance, seconds: float | None) -> None:
    """Refuse a team's tuples of the wrong length, or rewards of another form."""
    if isinstance(env, Team) and env.spec.tuples:
        try:
            _step_once(env, seconds)
        except RunError as error:
            raise InputError(f"In a trial step of {env.name}, the {error}.") from None

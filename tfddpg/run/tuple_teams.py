"""One trial step of an environment with tuples, which shows whether it is a team's, and sound."""

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, RunError
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.tuple_team import TupleTeam, has_tuples
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.adapters.watchdog import watched
from tfddpg.envs.random_play import Turn, random_player


def _step_once(team: Team, seconds: float | None) -> None:
    batch = GymBatch([team], 0, "look")
    with watched(seconds):
        turn = Turn.alone(batch.reset(), 0, players=len(team.spec.players))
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


def require_fitting_tuples(env: EnvInstance, config: AlgorithmConfig) -> None:
    """Refuse a team that the algorithm is not for, tuples of the wrong length, and odd rewards."""
    team = as_a_team(env, config.step_timeout) or env
    if isinstance(team, Team) and team.spec.tuples:
        config.check_players(team.spec, team.name)
        if team is not env:
            raise InputError(f"{team.name} pays each of its agents, so set tuple_agents=true.")
        try:
            _step_once(team, config.step_timeout)
        except RunError as error:
            raise InputError(f"In a trial step of {team.name}, the {error}.") from None

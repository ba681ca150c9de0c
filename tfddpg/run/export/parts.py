"""What is exported as a file each: the only policy of a run, or that of each agent or role."""

from dataclasses import replace
from typing import Any, NamedTuple

from tfddpg.algorithms.registry import make_policy
from tfddpg.algorithms.team.policy import TeamPolicy
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.league.policy import LeaguePolicy
from tfddpg.run.trained import TrainedAgent


class Part(NamedTuple):
    """One exported file.

    Attributes:
        agents: Those that it acts for. Empty for a single agent.
        policy: One with a single group, whose player at `place` it is.
    """

    name: str
    agents: list[str]
    policy: Any
    place: int = 0

    @property
    def group(self) -> Group:
        """The spaces."""
        group: Group = self.policy.spec.solo
        return group


def parts_of(agent: TrainedAgent) -> list[Part]:
    """All of a run's. Of a league, they are those of the member that it has chosen."""
    policy, config = agent.policy, agent.config
    if isinstance(policy, TeamPolicy):
        return _of_team(policy, agent.algorithm, config, [[name] for name in policy.spec.players])
    if not isinstance(policy, LeaguePolicy):
        return [Part("policy", policy.spec.players * policy.spec.team, policy)]
    league: Any = config
    parts, everyone = [], policy.spec.players
    for role in policy.lineup.roles:
        member = policy.member(role, policy.pool.members[policy.chosen])
        if role.spec.team:
            agents = [[everyone[player] for player in alike] for alike in role.players.T]
            parts += _of_team(member, league.learner, league.of_learner(role, 0), agents)
        else:
            parts.append(Part(role.name, [everyone[p] for p in role.players.ravel()], member))
    return parts


def _of_team(team: TeamPolicy, algorithm: str, config: Any, agents: list[list[str]]) -> list[Part]:
    """Each player as a team of its own, unless its actor must be told which one it is."""
    parts, whole = list[Part](), team.saved.named
    for group in team.spec.groups:
        told = config.identify_agents and config.is_shared(group)
        for place, player in enumerate(group.players):
            own = group if told else replace(group, players=(player,))
            alone: Any = make_policy(algorithm, EnvSpec((own,), team=True), config)
            for name, variable in alone.saved.named.items():
                stacked = whole[name].shape != variable.shape
                variable.assign(whole[name][place] if stacked else whole[name])
            alone.masked = team.masked if alone.masked is not None else None
            parts.append(Part(player, agents[len(parts)], alone, place * told))
    return parts

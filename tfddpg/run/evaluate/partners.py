"""Cross-play: an evaluation in which some of a team's agents are played by someone else."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.errors import InputError, brief, listed, suggestion
from tfddpg.core.records import Actions
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.random_play import Player, Turn


def partner_seats(spec: EnvSpec, agents: str | Sequence[str] | None, env_name: str) -> np.ndarray:
    """[P] those that a partner plays: the agents that are named, or else the later half."""
    players = spec.players
    if len(players) < 2:
        raise InputError(f"A partner needs a team, but {env_name} has one agent. Leave it out.")
    names = [x.strip() for x in agents.split(",")] if isinstance(agents, str) else agents or []
    for name in set(names) - set(players):
        raise InputError(
            f"A partner cannot play {brief(name)}: the agents of {env_name} are {listed(players)}."
            + suggestion(name, players)
        )
    if set(names) == set(players):
        raise InputError("The partner would play every agent. Leave at least one to the policy.")
    return np.isin(players, names or players[(len(players) + 1) // 2 :])


def seated(spec: EnvSpec, actions: Actions, others: Actions, seats: np.ndarray) -> Actions:
    """A copy of `actions`, with those of `others` in the [B, P] seats."""
    joined = {group: {n: x.copy() for n, x in own.items()} for group, own in actions.items()}
    for group, leaves in others.items():
        rows = seats[:, spec.places[group]]
        for name, values in leaves.items():
            joined[group][name][rows] = values[rows]
    return joined


def together(spec: EnvSpec, policy: Player, partner: Player, seats: np.ndarray) -> Player:
    """One player, in which the partner acts for the [P] seats and the policy for the rest."""

    def play(turn: Turn) -> Actions:
        theirs = turn.wanted & seats
        own = policy(turn._replace(wanted=turn.wanted & ~seats))
        return seated(spec, own, partner(turn._replace(wanted=theirs)), theirs)

    return play

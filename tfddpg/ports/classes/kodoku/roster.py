"""KODOKU's names for a league's learners, and a manager's say in who plays."""

from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief, listed, suggestion
from tfddpg.core.spec import EnvSpec
from tfddpg.league.matches import Matches
from tfddpg.ports.classes.kodoku.bridge import Bridge
from tfddpg.ports.classes.kodoku.managers import (
    Episode,
    FictitiousSelfPlayManager,
    PolicyMappingManager,
    RewardList,
)


class Roster:
    """A subpolicy's place in its policy's list is its slot in the league.

    Attributes:
        names: The subpolicies of each policy id.
    """

    def __init__(self, env: Bridge, spec: EnvSpec, manager: PolicyMappingManager | None) -> None:
        if manager is not None and not isinstance(manager, PolicyMappingManager):
            raise InputError(
                f"policy_mapping_manager should be a PolicyMappingManager, but is {brief(manager)}."
            )
        by_text = {str(agent): agent for agent in env.possible_agents}
        self._manager = manager
        self._policy_of = {by_text[name]: env.policy_of[by_text[name]] for name in spec.players}
        self.names = {
            policy: list(manager.get_policy_mapping_list(policy)) if manager else [policy]
            for policy in dict.fromkeys(self._policy_of.values())
        }
        every = [name for names in self.names.values() for name in names]
        if not all(self.names.values()) or len(set(every)) < len(every):
            raise InputError(
                "get_policy_mapping_list should give each policy at least one subpolicy, with "
                f"names of its own, but gave {brief(self.names)}."
            )

    def settings(self) -> dict[str, Any]:
        """The league's settings that follow from the environment and the manager."""
        manager = self._manager
        forces = isinstance(manager, FictitiousSelfPlayManager) and manager.force_of
        return {
            "policies": {str(agent): str(policy) for agent, policy in self._policy_of.items()},
            "teams": {str(agent): forces(agent) if forces else "all" for agent in self._policy_of},
            "subpolicies": max(map(len, self.names.values())),
            "pool_size": 0,
        }

    def seats(self, episode: Episode) -> np.ndarray:
        """[P] the slot of each player."""
        seats = np.zeros(len(self._policy_of), np.int32)
        for place, (agent, policy) in enumerate(self._policy_of.items() if self._manager else ()):
            assert self._manager
            name, known = (
                self._manager.get_policy_mapping(agent, policy, episode),
                self.names[policy],
            )
            if name not in known:
                raise InputError(
                    f"get_policy_mapping gives {agent} the subpolicy {brief(name)}, but those of "
                    f"{policy} are {listed(known)}.{suggestion(str(name), known)}"
                )
            seats[place] = known.index(name)
        return seats

    def rewards(self, games: Matches) -> RewardList:
        """The games' returns by name."""
        return {
            number: {
                (agent, self.names[policy][seat]): value
                for (agent, policy), seat, value in zip(
                    self._policy_of.items(), seats, returns, strict=True
                )
            }
            for number, seats, returns in zip(*(x.tolist() for x in games[:3]), strict=True)
        }

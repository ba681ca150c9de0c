"""A league's values: those of the first learner of each role."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.interfaces import Estimates
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.league.lineup import Role
from tfddpg.league.policy import as_rows


class LeagueEstimates:
    """Snapshots keep no critics, so they have none."""

    def __init__(self, spec: EnvSpec, by_role: Sequence[tuple[Role, Estimates]]) -> None:
        self._players, self._by_role = len(spec.players), by_role
        self.has_memory = any(own.has_memory for _, own in by_role)

    def values(self, inputs: Arrays) -> np.ndarray:
        """[B, players]."""
        size = len(next(iter(inputs.values())))
        values = np.zeros((size, self._players), np.float32)
        for role, own in self._by_role:
            values[:, role.players.ravel()] = own.values(as_rows(role, inputs)).reshape(size, -1)
        return values

    def q_values(self, inputs: Arrays, action: np.ndarray) -> np.ndarray:
        """Refused."""
        raise InputError("A league has no q_values. Use values.")

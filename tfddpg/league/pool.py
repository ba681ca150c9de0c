"""The members of a league, and the slots that hold their weights."""

from collections.abc import Collection

import numpy as np

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.records import State, prefixed, under
from tfddpg.league.payoffs import Payoffs

MIXTURE, AVERAGE = "mixture", "average"
#: The member that plays unless another is named.
USUAL = "learner-0"


class Pool:
    """The first slots are the learners'. Each other one holds a snapshot, or nothing.

    Attributes:
        taken: The step of each snapshot, by its slot, oldest first.
    """

    def __init__(self, learners: int, most: int, payoffs: Payoffs) -> None:
        self.learners, self._most, self.slots = learners, most, len(payoffs.games)
        self.taken: dict[int, int] = {}
        self.payoffs = payoffs

    @property
    def members(self) -> dict[str, int]:
        """The slot of each by name: the snapshots, oldest first, and then the learners."""
        snapshots = {f"step-{step}": slot for slot, step in self.taken.items()}
        return snapshots | {f"learner-{slot}": slot for slot in range(self.learners)}

    @property
    def _free(self) -> set[int]:
        return set(range(self.learners, self.slots)) - self.taken.keys()

    @property
    def in_play(self) -> dict[str, int]:
        """`members`, and of a full pool the `spare`: a dropped snapshot may still have games."""
        free = self._free
        return self.members | ({"spare": min(free)} if len(free) == 1 else {})

    def add(self, step: int, learner: int, playing: Collection[int]) -> int | None:
        """The slot for a new snapshot, or None while all that are free are still `playing`.

        A full pool drops the snapshot that leaves the smallest gap in time, so that it goes on
        spanning the whole run.
        """
        free = self._free - set(playing)
        if not free:
            return None
        self.taken[slot := min(free)] = step
        self.payoffs.inherit(slot, learner)
        if len(self.taken) > self._most:
            steps = np.array(list(self.taken.values()))
            place = 1 + int(np.argmin(steps[2:] - steps[:-2])) if self._most > 1 else 0
            del self.taken[list(self.taken)[place]]
        return slot

    def weights(self, name: str) -> np.ndarray:
        """[2, slots] how often each slot plays on each side, for a member or a mixture."""
        weights, members = np.zeros((2, self.slots)), self.members
        among = list(self.taken) or list(range(self.learners))
        if name == MIXTURE:
            weights[:, among] = self.payoffs.nash(among)
        elif name == AVERAGE:
            weights[:, among] = 1 / len(among)
        elif name in members:
            weights[:, members[name]] = 1
        else:
            known = [*members, MIXTURE, AVERAGE]
            raise InputError(
                f"This league has no policy {brief(name)}.{suggestion(str(name), known)} It has: "
                f"{', '.join(known)}."
            )
        return weights

    def standings(self) -> dict[str, dict[str, list[float]]]:
        """Each member's rating and its share of the Nash mixture, on each side."""
        members = self.members
        ratings, shares = self.payoffs.ratings(list(members.values())), self.weights(MIXTURE)
        return {
            name: {
                "rating": ratings[:, place].round().tolist(),
                "mixture": shares[:, slot].round(3).tolist(),
            }
            for place, (name, slot) in enumerate(members.items())
        }

    def clear(self) -> None:
        """Drop every snapshot and every game."""
        self.taken = {}
        self.payoffs.clear()

    def state(self) -> State:
        """The snapshots' slots and steps, and the payoffs."""
        meta = {"snapshots": [[slot, step] for slot, step in self.taken.items()]}
        return State(prefixed("payoffs", self.payoffs.arrays()), meta)

    def restore(self, state: State) -> None:
        """Take them from `state`, unless that pool had another size, as `init_from` allows."""
        self.clear()
        if len(state.arrays["payoffs/games"]) == self.slots:
            self.taken = dict(state.meta["snapshots"])
            self.payoffs.assign(under("payoffs", state.arrays))

"""What passes between environments, policies, agents and storage.

`T` is time, `B` the number of environments, `P` the number of players in a group.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.spaces import Arrays


class GroupObservation(NamedTuple):
    """What one group of players sees.

    `alive` means that the observation is real, and that a player's future is worth something. One
    whose time ran out is still `alive` in the step that ends it, but no longer `acting`. A team
    member that has died, or not yet joined, is neither, and keeps its slot.
    """

    observation: Arrays  # by leaf, [B, P, ...]
    alive: np.ndarray  # [B, P] bool
    acting: np.ndarray  # [B, P] bool: whether the next step reads this player's action
    legal: np.ndarray | None = None  # [B, P, A] bool; None where every action is legal
    outcome: np.ndarray | None = None  # [B, P]: above 0 for a win; NaN where none was given


class Observations(NamedTuple):
    """What everyone sees at one moment."""

    views: dict[str, GroupObservation]  # by group
    state: Arrays | None = None  # by leaf, [B, ...]: a global state, for central critics


#: Where an agent's `info` says whether it has won, drawn or lost.
OUTCOME_KEY = "outcome"
#: Where an `info` holds the step's cost, as Safety-Gymnasium's wrapper has it.
COST_KEY = "cost"
#: Where an `info` holds the step's reward from beneath the `wrappers`.
TASK_REWARD_KEY = "tfddpg_task_reward"
#: Where an `info` says that an episode ends for the learner alone, while the environment plays on.
RESTART_KEY = "tfddpg_restart"
#: Among a step's extras: [B, players] how far each action was overruled, or -1 if it is not said.
CORRECTION_KEY = "tfddpg_correction"
#: Among a step's extras, before a key of `info`: its sum over the earlier steps of a held action.
HELD = "tfddpg_held/"
#: Where an episode's last `info` says whether it was a success, and where a step's extras do.
IS_SUCCESS, SUCCESS_KEY = "is_success", "tfddpg_success"


class Requirements(NamedTuple):
    """What a run reads from its environments, beyond observations, masks and rewards."""

    info_keys: tuple[str, ...] = ()
    state: bool = False
    corrections: bool = False
    outcomes: bool = False
    info_by_agent: bool = False  # a Python team's extras are then [B, P], and not their mean
    success: bool = False  # the extras hold `SUCCESS_KEY`, which counts where an episode ends
    training: bool = False  # agents that are paid after they have left stay on, to learn from it


NO_REQUIREMENTS = Requirements()

Actions = dict[str, Arrays]  # by group and leaf, [B, P, ...], in the environment's units


class Step(NamedTuple):
    """The result of one step. An environment that ended has been reset already."""

    final: Observations  # where the actions led, before any reset
    observations: (
        Observations  # what to act on next; the same object as `final` if no episode ended
    )
    reward: dict[str, np.ndarray]  # by group, [B, P]
    terminated: np.ndarray  # [B] bool: the task ended, and the future is worth nothing
    truncated: np.ndarray  # [B] bool: time ran out
    extras: Arrays  # declared `info` keys, [B] float64; NaN where a key was absent
    infos: Sequence[Any] = ()  # each environment's whole `info`, where it can be had
    valid: np.ndarray | None = None  # [B] bool: false where a vector environment only reset


class PolicyOutput(NamedTuple):
    """A policy's answer."""

    actions: Actions
    record: Arrays  # [B, ...]: what the agent learns from, such as the action on its own scale
    memory: Arrays  # [B, ...]: handed back at the next step


class Trajectory(NamedTuple):
    """Experience, time first. A collector keeps each step as one too, without that axis."""

    observation: Arrays  # [T, B, ...] network inputs, from `Policy.observe`
    record: Arrays  # [T, B, ...], from `Policy.act`
    next_observation: Arrays  # [T, B, ...], before any reset
    reward: dict[str, np.ndarray]  # by group, [T, B, P]
    first: np.ndarray  # [T, B] bool: this step does not follow from the one before
    terminated: np.ndarray  # [T, B] bool
    truncated: np.ndarray  # [T, B] bool
    valid: np.ndarray  # [T, B] bool: false for padding, which must not be learnt from
    extras: Arrays = {}  # noqa: RUF012 ([T, B, ...] those of `Step` that the learner has asked for)


Chunks = dict[str, Callable[[], Arrays]]


@dataclass
class State:
    """Named arrays plus JSON.

    `chunks` is for bulk that never changes once it has a name. Each is fetched only when needed,
    written once, and shared between checkpoints.
    """

    arrays: Arrays = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    chunks: Chunks = field(default_factory=dict)

    def copied(self) -> "State":
        """One that does not change as its owner goes on."""
        return State(deepcopy(self.arrays), deepcopy(self.meta), self.chunks)


def prefixed(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    """The same entries, with `prefix/` before each name."""
    return {f"{prefix}/{name}": value for name, value in named.items()}


def under(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `prefixed`: the entries under `prefix/`, without it."""
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in named.items() if name.startswith(start)}


def select(mask: np.ndarray, chosen: Arrays, other: Arrays) -> Arrays:
    """Rows of `chosen` where the [B] `mask` is true, and of `other` elsewhere."""
    return {
        name: np.where(mask.reshape(-1, *[1] * (array.ndim - 1)), array, other[name])
        for name, array in chosen.items()
    }

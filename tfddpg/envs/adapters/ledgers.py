"""Who has ended and who is owed what, within one episode of several agents."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from tfddpg.envs.adapters.results import read_flag, read_reward

#: Under this key, RLlib's environments say that the episode has ended for everyone.
EVERYONE = "__all__"


def ending(ends: Mapping[Any, Any], cuts: Mapping[Any, Any], agent: Any) -> tuple[bool, bool]:
    """Whether an agent is terminated, and whether truncated. Its own flags come first."""
    for key in (agent, EVERYONE):
        end, cut = ends.get(key, False), cuts.get(key, False)
        if end is cut is False:
            continue
        flags = read_flag(end, "terminated"), read_flag(cut, "truncated")
        if any(flags):
            return flags
    return False, False


@dataclass
class Roster:
    """The agents of a parallel environment that do not simply play.

    Attributes:
        keeps_departed: Whether an agent that is terminated goes on `waiting`.
        ended: Those that have had their last step, but are still in `env.agents`.
        waiting: Those that learn as if they still played, though their actions go nowhere.
        owed: What was paid to an agent before its first step.
    """

    keeps_departed: bool = False
    played: set[Any] = field(default_factory=set)
    ended: set[Any] = field(default_factory=set)
    waiting: set[Any] = field(default_factory=set)
    owed: dict[Any, float] = field(default_factory=dict)


class TurnLedger:
    """What each move of a turn-based environment has paid.

    Its users read `last()`, which gives an agent's total in `_cumulative_rewards`. Environments
    fill in those totals, or `rewards`, or both, and may leave old `rewards` standing.

    Args:
        owes: Whether the first move also pays what the totals hold already, as a game begins.
    """

    def __init__(self, env: Any, agents: list[Any], *, owes: bool = True) -> None:
        self._env, self._agents = env, agents
        self._totals = self._read("_cumulative_rewards")
        self._owed = self._totals if owes else [0.0] * len(agents)  # such as a blind in poker
        self._keeps_totals = self._keeps_rewards = False

    def _read(self, name: str) -> list[float]:
        values = getattr(self._env, name, {})
        return [read_reward(values.get(agent, 0.0)) for agent in self._agents]

    def paid(self, mover: Any) -> list[float]:
        """By agent, the rewards of the step that `mover` has just made."""
        told, before = self._read("rewards"), self._totals
        self._totals = after = self._read("_cumulative_rewards")
        self._keeps_totals |= any(after)
        self._keeps_rewards |= any(told)
        if self._keeps_totals:
            kept = self._env._cumulative_rewards
            told = [
                self._gain(own, old, new, agent == mover) if agent in kept else own
                for agent, own, old, new in zip(self._agents, told, before, after, strict=True)
            ]
        owed, self._owed = self._owed, [0.0] * len(told)
        return [a + b for a, b in zip(told, owed, strict=True)]

    def _gain(self, told: float, before: float, after: float, moved: bool) -> float:
        added = isclose(before + told, after, rel_tol=1e-6, abs_tol=1e-12)
        replaced = before != after and isclose(told, after, rel_tol=1e-6)
        if self._keeps_rewards and (added or replaced):
            return told
        return after if moved else after - before  # a mover's total starts again from 0

"""Stepping PettingZoo's turn-based (AEC) environments, one move at a time."""

from collections.abc import Sequence
from typing import Any

from tfddpg.core.errors import brief
from tfddpg.core.records import Requirements
from tfddpg.core.spaces import Arrays, BadValueError
from tfddpg.envs.adapters.forms import StepResult
from tfddpg.envs.adapters.ledgers import TurnLedger, ending
from tfddpg.envs.adapters.reseeding import reset_env
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.team_stepper import TeamStepper


class TurnStepper(TeamStepper):
    """Only the player to move is `acting` and has an observation, at a time limit too.

    A step pays every player what the move earned it. That includes what an environment pays only
    on the last, empty turns of players whose game is over.
    """

    def __init__(self, teams: Sequence[Team], needs: Requirements, names: Sequence[str]) -> None:
        super().__init__(teams, needs, names)
        self._ledgers: dict[int, TurnLedger] = {}

    def _begin(self, outcome: StepResult, row: int, index: int, seed: int) -> None:
        reset_env(env := self._teams[index].env, seed)
        self._ledgers[index] = TurnLedger(env, list(self._seats))
        self._look(outcome, row, index)

    def _advance(self, outcome: StepResult, row: int, index: int, actions: Arrays) -> None:
        env = self._teams[index].env
        self._move(outcome, row, index, self._action(env.agent_selection, actions, row))
        self._note_extras(outcome, row, env.infos)
        self._look(outcome, row, index)

    def _move(self, outcome: StepResult, row: int, index: int, action: Any) -> None:
        env = self._teams[index].env
        mover = env.agent_selection
        env.step(action)
        outcome.reward[row] += self._ledgers[index].paid(mover)

    def _look(self, outcome: StepResult, row: int, index: int) -> None:
        team, arrays = self._teams[index], outcome.observation
        env = team.env

        def flags(agent: Any) -> tuple[bool, bool]:
            return ending(env.terminations, env.truncations, agent)

        for _ in range(len(self._seats) + 1):
            mover = env.agent_selection if env.agents else None
            if not env.agents or (flags(mover)[0] and not env.terminations.get(mover)):
                outcome.terminated[row] = True
                return
            ended, cut = flags(mover)
            if not ended and (not cut or all(any(flags(agent)) for agent in env.agents)):
                break
            self._move(outcome, row, index, None)  # its game is over, and that of others is not
        if mover not in self._present(team) or ended:
            raise BadValueError(
                "agent_selection should be a player that is still in the game, but is "
                f"{brief(mover)}"
            )
        over = cut or self._lengths[index] == team.limit
        group, place = self._seats[mover]
        self._observe(arrays, group, (row, place), env.observe(mover), env.infos.get(mover), over)
        arrays[f"{group.name}/acting"][row, place], outcome.truncated[row] = True, over
        for agent in env.agents:
            group, place = self._seats[agent]
            arrays[f"{group.name}/alive"][row, place] = not flags(agent)[0]
        for _ in range(len(env.agents) if cut else 0):
            if env.agents and env.truncations.get(env.agent_selection):
                self._move(outcome, row, index, None)

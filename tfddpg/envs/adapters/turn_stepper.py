"""Stepping PettingZoo's turn-based (AEC) environments, one move at a time."""

from typing import Any

from tfddpg.core.errors import brief
from tfddpg.core.spaces import Arrays, BadValueError
from tfddpg.envs.adapters.forms import StepResult
from tfddpg.envs.adapters.results import read_flag, read_reward
from tfddpg.envs.adapters.team_stepper import TeamStepper


class TurnStepper(TeamStepper):
    """Only the player to move is `acting` and has an observation, at a time limit too.

    A step pays every player what the move earned it. That includes what an environment pays only
    on the last, empty turns of players whose game is over.
    """

    def _begin(self, outcome: StepResult, row: int, index: int, seed: int) -> None:
        self._teams[index].env.reset(seed=seed)
        self._look(outcome, row, index)

    def _advance(self, outcome: StepResult, row: int, index: int, actions: Arrays) -> None:
        env = self._teams[index].env
        env.step(self._action(env.agent_selection, actions, row))
        self._pay(outcome, row, env)
        self._note_extras(outcome, row, env.infos)
        self._look(outcome, row, index)

    def _pay(self, outcome: StepResult, row: int, env: Any) -> None:
        outcome.reward[row] += [read_reward(env.rewards.get(agent, 0.0)) for agent in self._seats]

    def _look(self, outcome: StepResult, row: int, index: int) -> None:
        team, arrays = self._teams[index], outcome.observation
        env = team.env
        for _ in range(len(self._seats) + 1):
            if not env.agents:
                outcome.terminated[row] = True
                return
            if not read_flag(env.terminations[env.agent_selection], "terminated"):
                break
            env.step(None)
            self._pay(outcome, row, env)
        mover = env.agent_selection
        if mover not in self._present(team) or env.terminations[mover]:
            raise BadValueError(
                "agent_selection should be a player that is still in the game, but is "
                f"{brief(mover)}"
            )
        cut = read_flag(env.truncations[mover], "truncated") or self._lengths[index] == team.limit
        group, place = self._seats[mover]
        self._observe(arrays, group, (row, place), env.observe(mover), env.infos.get(mover), cut)
        arrays[f"{group.name}/acting"][row, place], outcome.truncated[row] = True, cut
        for agent in env.agents:
            group, place = self._seats[agent]
            arrays[f"{group.name}/alive"][row, place] = not env.terminations[agent]

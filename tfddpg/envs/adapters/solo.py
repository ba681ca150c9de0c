"""A PettingZoo environment with just one agent, as a Gymnasium one."""

from typing import Any

import gymnasium as gym

from tfddpg.envs.adapters.ledgers import TurnLedger, ending
from tfddpg.envs.adapters.team import Team


class Solo(gym.Env[Any, Any]):
    """It is named as the environment inside is."""

    def __init__(self, team: Team) -> None:
        self._team, self.name = team, team.name
        (self._agent,) = team.agents.values()
        self.observation_space = team.env.observation_space(self._agent)
        self.action_space = team.env.action_space(self._agent)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        env, agent = self._team.env, self._agent
        result = env.reset(seed=seed, options=options)
        if not self._team.turns:
            return result[0][agent], result[1].get(agent, {})
        self._ledger = TurnLedger(env, [agent])
        return env.observe(agent), env.infos[agent]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        env, agent = self._team.env, self._agent
        if not self._team.turns:
            seen, paid, ends, cuts, infos = env.step({agent: action})
            return seen[agent], paid[agent], *ending(ends, cuts, agent), infos.get(agent, {})
        env.step(action)
        (paid,), flags = self._ledger.paid(agent), ending(env.terminations, env.truncations, agent)
        return env.observe(agent), paid, *flags, env.infos[agent]

    def render(self) -> Any:
        return self._team.render()

    def close(self) -> None:
        self._team.close()

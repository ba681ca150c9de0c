"""An `EnvWrapper` as a PettingZoo parallel environment."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from tfddpg.core.errors import InputError, RunError, brief, listed, suggestion
from tfddpg.core.spec import SOLO
from tfddpg.envs.adapters.ledgers import EVERYONE
from tfddpg.ports.classes.kodoku.env import EnvWrapper, MultiEnvWrapper
from tfddpg.ports.classes.kodoku.managers import Episode

CUT, ONLY_POLICY = "TimeLimit.truncated", "default_policy"


class Bridge(ParallelEnv):  # type: ignore[misc]
    """It also keeps each step's log.

    Attributes:
        policy_of: The policy id of each agent.
        episodes: The scenario and the logs of each episode that has had a step.
        scenarios: Those of the episodes that have begun, for the trainer to take as they end.
    """

    def __init__(self, env_class: Callable[..., Any], env_config_fn: Callable[[], Any]) -> None:
        self.wrapper = wrapper = env_class({"fn": env_config_fn})
        if not isinstance(wrapper, EnvWrapper):
            raise InputError(
                f"env_class should be a subclass of EnvWrapper, but made {brief(wrapper)}. For a "
                'PettingZoo environment, call tfddpg.train("selfplay", env).'
            )
        self._several, self.metadata = (
            isinstance(wrapper, MultiEnvWrapper),
            {"name": type(wrapper).__name__},
        )
        first = self._by_agent(wrapper.reset(), "reset")
        self.possible_agents = list(getattr(wrapper, "possible_agents", first))
        self.policy_of, self._spaces = self._describe()
        self.episodes: list[tuple[Any, list[Any]]] = []
        self.scenarios: deque[Any] = deque()
        self._logs: list[Any] | None = None

    def _by_agent(self, value: Any, method: str) -> Mapping[Any, Any]:
        if self._several and not isinstance(value, Mapping):
            raise InputError(f"{method}() should give dicts by agent, but gave {brief(value)}.")
        return value if self._several else {SOLO: value}

    def _describe(self) -> tuple[dict[Any, str], dict[Any, Any]]:
        wrapper, spaces = self.wrapper, self.wrapper.get_spaces()
        if not isinstance(wrapper, MultiEnvWrapper):
            return {SOLO: ONLY_POLICY}, {SOLO: spaces}
        mapping = wrapper.get_policy_mapping_fn()
        policy_of = {agent: mapping(agent, Episode(0)) for agent in self.possible_agents}
        for agent, policy in policy_of.items():
            if policy not in spaces:
                raise InputError(
                    f"The policy mapping gives {agent} the policy {brief(policy)}, but "
                    f"get_spaces() has {listed(list(spaces))}.{suggestion(str(policy), spaces)}"
                )
        return policy_of, {agent: spaces[policy] for agent, policy in policy_of.items()}

    def observation_space(self, agent: Any) -> Any:
        return self._spaces[agent][0]

    def action_space(self, agent: Any) -> Any:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        self.wrapper.np_random = np.random.default_rng(seed)
        seen = self._by_agent(self.wrapper.reset(), "reset")
        policy_of, spaces = self._describe()
        scenario = brief(self.wrapper.scenario_name)
        for agent in self.possible_agents:
            if tuple(spaces[agent]) != tuple(self._spaces[agent]):
                raise RunError(
                    f"The scenario {scenario} changes the spaces of {agent} from "
                    f"{self._spaces[agent]} to {spaces[agent]}, and the networks cannot follow. "
                    "Keep the spaces and pad the observations, or make another trainer."
                )
        if policy_of != self.policy_of:
            raise RunError(
                f"In the scenario {scenario} the policy mapping has changed. To vary who plays, "
                "use a PolicyMappingManager."
            )
        self.agents, self._logs = list(seen), None
        self.scenarios.append(self.wrapper.scenario_name)
        return seen, {agent: {} for agent in seen}

    def step(self, actions: Mapping[Any, Any]) -> tuple[Any, ...]:
        result = self.wrapper.step(dict(actions) if self._several else actions[SOLO])
        if not isinstance(result, tuple) or len(result) not in (4, 5):
            raise RunError(
                f"step() should give (obs, rewards, dones, info), but gave {brief(result)}."
            )
        seen, rewards, dones, *cuts, infos = (self._by_agent(x, "step") for x in result)
        ends, limits = {}, {}
        for agent in dict.fromkeys([*self.agents, *seen]):
            done, info = dones.get(agent) or dones.get(EVERYONE), infos.get(agent)
            if cuts:
                limits[agent] = not done and bool(cuts[0].get(agent) or cuts[0].get(EVERYONE))
            else:
                limits[agent] = bool(done and isinstance(info, Mapping) and info.get(CUT))
            ends[agent] = bool(done) and not limits[agent]
        self.agents = [agent for agent in ends if not ends[agent] and not limits[agent]]
        if self._logs is None:
            self._logs = []
            self.episodes.append((self.wrapper.scenario_name, self._logs))
        self._logs.append(self.wrapper.log())
        return seen, rewards, ends, limits, infos

    def clear_log(self) -> None:
        """Forget the steps so far."""
        self.episodes, self._logs = [], None

"""KODOKU's two sample environments, stepped by the compiled rules of `envs.battlefield`."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from tfddpg.core.records import OUTCOME_KEY
from tfddpg.envs.adapters.ledgers import EVERYONE
from tfddpg.envs.tasks.battlefield.env import Battlefield
from tfddpg.envs.tasks.battlefield.rules import Scenario
from tfddpg.ops.keys import Key
from tfddpg.ports.classes.kodoku.bridge import CUT
from tfddpg.ports.classes.kodoku.env import MultiEnvWrapper
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested

_FLAGS = "ATK_EXTINCT", "DEF_EXTINCT", "ATK_BREACH"


@cache
def _compiled(symmetric: bool, attackers: int, defenders: int) -> tuple[Nested, Nested]:
    """Reset and step, for all scenarios with these counts."""
    rules = Battlefield(Scenario(atk_num=attackers, def_num=defenders), symmetric)

    def reset(seed: tf.Tensor, numbers: dict[str, tf.Tensor]) -> tuple[Any, ...]:
        state = rules.begin(Key.of(0, "battle", 1).fold(seed), numbers)
        return state, rules.observe(state)

    def step(state: dict[str, Any], action: tf.Tensor) -> tuple[Any, ...]:
        after, reward, ended, events = rules.step(state, action, Key.of(0, "battle", 1))
        outcome, moved = events.pop(OUTCOME_KEY), {n: after[n] for n in ("x", "y", "health")}
        row = tf.stack([tf.cast(ended, tf.float32), *events.values()], axis=1)
        return moved, rules.observe(after), reward, outcome, row, list(events)

    return Nested(reset, "reset"), Nested(step, "step")


class _SimpleBattlefield(MultiEnvWrapper):
    """A dead unit is done and has no more observations, but goes on getting its side's rewards."""

    _symmetric: ClassVar[bool]
    env: Battlefield

    def initialize_env(self, config: Mapping[str, Any]) -> Battlefield:
        self._scenario = Scenario.read(config, self._symmetric)
        return Battlefield(self._scenario, self._symmetric)

    def get_policy_mapping_fn(self) -> Callable[..., str]:
        return lambda agent_id, *_, **__: "common" if self._symmetric else agent_id[:3]

    def get_spaces(self) -> dict[str, Any]:
        spaces = self.env.observation_space, self.env.action_space
        return dict.fromkeys(["common"] if self._symmetric else ["atk", "def"], spaces)

    def reset_impl(self) -> dict[str, np.ndarray]:
        scenario, agents = self._scenario, self.env.possible_agents
        reset, self._step = _compiled(self._symmetric, scenario.atk_num, scenario.def_num)
        numbers = {name: values[None] for name, values in scenario.numbers().items()}
        self._state, seen = reset(np.array(self.np_random.integers(2**62)), numbers)
        self._actions, self._time = np.zeros((1, len(agents), 2), np.float32), 0
        self._events: dict[str, Any] = {}
        return dict(zip(agents, seen[0], strict=True))

    def step(self, action: Mapping[str, Any]) -> tuple[Any, ...]:
        agents, before = self.env.possible_agents, self._state["health"][0] > 0
        for agent, push in action.items():  # the others repeat their last
            self._actions[0, agents.index(agent)] = push
        moved, seen, reward, outcome, row, names = self._step(self._state, self._actions)
        self._state, self._time = self._state | moved, self._time + 1
        (ended, *values), alive = row[0].tolist(), moved["health"][0] > 0
        late = not ended and self._time >= self._scenario.timelimit
        events = dict(zip(names, values, strict=True))
        self._events = {
            n: True if n in _FLAGS else x for n, x in events.items() if x or n not in _FLAGS
        }
        self._events |= {"TIMELIMIT": True} if late else {}
        observations, dones, infos = {}, {EVERYONE: bool(ended or late)}, {}
        for place in np.flatnonzero(before).tolist():
            agent = agents[place]
            dones[agent] = dones[EVERYONE] or not alive[place]
            if alive[place]:
                observations[agent] = seen[0, place]
            if dones[EVERYONE]:
                infos[agent] = {
                    OUTCOME_KEY: float(outcome[0, place]),
                    CUT: late and bool(alive[place]),
                }
        return observations, dict(zip(agents, reward[0].tolist(), strict=True)), dones, infos

    def log(self) -> dict[str, Any]:
        return {"events": self._events}

    def render(self, mode: str = "human") -> np.ndarray:
        """An [H, W, 3] picture, whatever the mode. No window opens."""
        return self.env.render(tf.nest.map_structure(lambda x: x[0], self._state))


class SimpleBattlefieldEnv_Sym(_SimpleBattlefield):
    """Each side tries to beat the other. All agents have the policy `common`."""

    _symmetric = True


class SimpleBattlefieldEnv_Asym(_SimpleBattlefield):
    """The policy `atk` tries to reach a line, and `def` to hold it."""

    _symmetric = False

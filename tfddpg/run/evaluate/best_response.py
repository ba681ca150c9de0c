"""A best response that is learnt, for games too large to work one out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import make_agent
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.interfaces import Policy, act
from tfddpg.core.positions import Games
from tfddpg.core.records import Observations, PolicyOutput, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.source import tensor_form
from tfddpg.envs.task import seeding_of
from tfddpg.league.config import SelfPlayConfig
from tfddpg.league.policy import SEAT
from tfddpg.run.collect.collector import Collector
from tfddpg.run.evaluate.partners import seated
from tfddpg.run.evaluate.players import PolicyPlayer

_FROZEN = "frozen"
#: Those of the league whose learners respond. Its slot 1 stands for the frozen policy.
_RESPONDING = {
    "net_arch": [128, 128],
    "activation": "relu",
    "layer_norm": True,
    "batch_size": 256,
    "learning_rate": 1e-3,
    "lr_schedule": "linear",
    "ent_coef": 0.03,
    "ent_schedule": "linear",
    "gamma": 0.995,
    "normalize_rewards": True,
    "pool_size": 1,
}
_ROLLOUT = 2048


class _AgainstFrozen:
    """A league's policy, with another's actions wherever a game seats no learner."""

    extras = ()

    def __init__(self, league: Any, frozen: Policy, mode: str) -> None:
        self._league, self._frozen, self._mode = league, frozen, mode
        self.spec: EnvSpec = league.spec

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        theirs = self._frozen.observe(observations, previous and under(_FROZEN, previous))
        return dict(self._league.observe(observations, previous)) | prefixed(_FROZEN, theirs)

    def initial_memory(self, size: int) -> Arrays:
        theirs = self._frozen.initial_memory(size)
        return dict(self._league.initial_memory(size)) | prefixed(_FROZEN, theirs)

    def act(self, inputs: Arrays, memory: Arrays, tick: int, mode: str) -> PolicyOutput:
        return self.act_on(None, inputs, memory, tick, mode)

    def act_on(
        self, games: Games | None, inputs: Arrays, memory: Arrays, tick: int, mode: str
    ) -> PolicyOutput:
        own = self._league.act(_without_frozen(inputs), _without_frozen(memory), tick, mode)
        given = under(_FROZEN, inputs), under(_FROZEN, memory)
        theirs = act(self._frozen, (lambda: games) if games else None, *given, tick, self._mode)
        actions = seated(self.spec, own.actions, theirs.actions, own.record[SEAT] > 0)
        return PolicyOutput(actions, own.record, own.memory | prefixed(_FROZEN, theirs.memory))


def _without_frozen(named: Mapping[str, Any]) -> Arrays:
    return {name: x for name, x in named.items() if not name.startswith(f"{_FROZEN}/")}


def best_response(
    frozen: PolicyPlayer, envs: list[EnvInstance], run: AlgorithmConfig, steps: int, seed: int
) -> PolicyPlayer:
    """Train PPO on both sides against a policy, which plays as it does in evaluations."""
    spec, form = spec_of(envs[0]), tensor_form(envs[0])
    size = _ROLLOUT // 16 if form else len(envs)
    own = {"steps": steps, "seed": seed, "num_envs": size, "n_steps": -(-_ROLLOUT // size)}
    config = SelfPlayConfig.layered(_RESPONDING, own, {"teams": run.team_of(spec)})
    config.check(spec, name_of(envs[0]))
    league: Any = make_agent("selfplay", spec, config)
    sides, needs = league.policy.lineup.sides.of, config.needs(spec)
    rng = np.random.default_rng(seed)
    league.policy.seater = lambda _: (sides == rng.integers(2)).astype(np.int32)
    if form:
        from tfddpg.envs.tensor.batch import TensorBatch

        batch: Any = TensorBatch(form.env, size, form.limit, seed, needs=needs, repeat=form.repeat)
    else:
        batch = GymBatch(envs, seed, needs=needs, seeding=seeding_of(envs[0], run.env_seeding))
    policy: Any = _AgainstFrozen(league.policy, frozen.policy, frozen.mode)
    collector = Collector(batch, policy, lambda *_: None)
    collector.begin()
    while collector.steps < steps:
        league.learn(collector.collect(league.rollout_length))
    return PolicyPlayer(lambda: league.policy, "greedy", stream=1)

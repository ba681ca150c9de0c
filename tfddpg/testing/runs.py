"""Small runs of any algorithm on the probes."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import config_class, make_agent, resolve
from tfddpg.core.config import NORMALISERS
from tfddpg.core.errors import InputError
from tfddpg.core.interfaces import Policy
from tfddpg.core.records import GroupObservation, Observations
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.run.collect.collector import Collector
from tfddpg.run.collect.dataset_collector import DatasetCollector
from tfddpg.run.progress import Callback
from tfddpg.run.trained import TrainedAgent
from tfddpg.run.training import train
from tfddpg.storage.run_folder import RunFolder
from tfddpg.testing.logs import log_of
from tfddpg.testing.probes import Probe, Side, Walk

Place = str | os.PathLike[str]


def made(env: Any) -> EnvInstance:
    """An environment as the library holds it."""
    return EnvSource(env).make({}, None)


def _form(kind: Callable[[bool], Any], team: bool, discrete: bool) -> Callable[[], Any]:
    one = partial(kind, discrete)
    return partial(Side, one, one) if team else one


def probe(kind: Callable[[bool], Any], algorithm: Any) -> Callable[[], Any]:
    """A function that makes the first form of a probe that the algorithm accepts.

    That has a Box or a Discrete action, and one agent or two who each play their own.
    """
    config, refusals = config_class(resolve(algorithm))(), []
    for team in (False, True):
        for discrete in (config.probed_by_choices, not config.probed_by_choices):
            spec = spec_of(made(_form(Walk, team, discrete)))
            try:
                config.check_players(spec, "the probe")
                config.check(spec, "the probe")
            except InputError as error:
                refusals.append(str(error))
            else:
                return _form(kind, team, discrete)
    raise InputError(f"{config.title} takes no form of the probes. {refusals[0]}")


def train_briefly(
    env: Any,
    folder: Place,
    steps: int,
    algorithm: Any = "ddpg",
    callback: Callback | None = None,
    **settings: Any,
) -> TrainedAgent:
    """A small, quiet run with the algorithm's `probe_preset`, and if it needs one a log."""
    kind = config_class(resolve(algorithm))
    config = dict(kind.probe_preset)
    if "init_from" in settings or RunFolder(folder).checkpoints():  # those have their normalisers
        config = {name: x for name, x in config.items() if name not in NORMALISERS.values()}
    config |= {"eval_every": 0, "progress": False, **settings}
    log = log_of(env) if kind.offline and "dataset" not in settings else None
    return train(
        algorithm, env, steps=steps, dir=folder, config=config, callback=callback, dataset=log
    )


def acts(agent: TrainedAgent, observations: np.ndarray) -> np.ndarray:
    """The likeliest actions for [B, 1] observations, by every player side by side."""
    spec = agent.policy.spec
    if not spec.team:
        return np.asarray(agent.predict(observations, deterministic=True)[0])
    actions, _ = agent.predict(dict.fromkeys(spec.players, observations), deterministic=True)
    return np.column_stack(list(actions.values()))


def values(agent: TrainedAgent, observations: np.ndarray) -> np.ndarray:
    """The values of [B, 1] observations, in the same way."""
    spec = agent.policy.spec
    if not spec.team:
        return np.asarray(agent.values(observations))
    return np.column_stack(list(agent.values(dict.fromkeys(spec.players, observations)).values()))


def stored(folder: Place) -> Arrays:
    """Every tensor of a run's newest checkpoint, replay chunks included."""
    tensors: Arrays = {}
    for part, state in RunFolder(folder).newest().states.items():
        tensors |= {f"{part}/{name}": array for name, array in state.arrays.items()}
        for chunk, fetch in state.chunks.items():
            tensors |= {f"{part}/{chunk}/{name}": array for name, array in fetch().items()}
    return tensors


def differences(one: Place, other: Place) -> list[str]:
    """The names of the tensors that are not the same bits in two runs."""
    a, b = stored(one), stored(other)
    return [n for n in a | b if n not in a or n not in b or a[n].tobytes() != b[n].tobytes()]


def inputs_for(policy: Policy, *observations: float, state: Any = None) -> Arrays:
    """Network inputs for a batch in which every player sees the same one number."""
    views = {}
    for group in policy.spec.groups:
        everyone = np.ones((len(observations), len(group.players)), bool)
        seen = np.array(observations, np.float32)[:, None, None] * everyone[..., None]
        views[group.name] = GroupObservation({"": seen}, everyone, everyone)
    whole = state and {"": np.array(state, np.float32)[:, None]}
    return policy.observe(Observations(views, whole), None)


class ProbeAgent:
    """One compiled agent, which begins anew on each probe."""

    def __init__(self, algorithm: Any, **settings: Any) -> None:
        self.algorithm = resolve(algorithm)
        kind, spec = config_class(self.algorithm), spec_of(made(probe(Walk, self.algorithm)))
        self.config = kind.layered(kind.probe_preset, settings)
        self.agent = make_agent(self.algorithm, spec, self.config)
        self.untrained = {name: part.state() for name, part in self.agent.parts().items()}

    def begin(self, kind: type[Probe]) -> Any:
        """Forget all that was learnt, and start on the probe. Gives the collector."""
        for name, part in self.agent.parts().items():
            part.restore(self.untrained[name])
        make = probe(kind, self.algorithm)
        self.collector: Any
        if self.config.offline:
            self.agent.use_dataset(log_of(make))  # type: ignore[attr-defined]
            self.collector = DatasetCollector(1)
            return self.collector
        env = GymBatch([made(make) for _ in range(self.config.num_envs)], self.config.seed)
        self.collector = Collector(env, self.agent.policy, lambda *_: None)
        self.collector.begin()
        return self.collector

    def learn(self, kind: type[Probe], steps: int) -> "ProbeAgent":
        """Train on a probe from the start."""
        collector = self.begin(kind)
        while collector.steps < steps:
            collector.run_iteration(self.agent)
        return self

    def values(self, *observations: float) -> np.ndarray | None:
        """[players, observations], or None if the algorithm has no values."""
        try:
            values = self.agent.estimates.values(inputs_for(self.agent.policy, *observations))
        except InputError:
            return None
        return values.reshape(len(observations), -1).T

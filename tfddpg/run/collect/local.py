"""Choosing the collector that suits the environments of this process."""

from collections.abc import Sequence

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.interfaces import Agent, Env
from tfddpg.core.records import Requirements
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.source import tensor_form
from tfddpg.envs.task import seeding_of
from tfddpg.run.collect.collector import Collector
from tfddpg.run.collect.episodes import Episodes


def training_needs(config: AlgorithmConfig, spec: EnvSpec) -> Requirements:
    """What is read from the environments that a run learns from."""
    return config.needs(spec)._replace(success=True, training=True)


def local_collector(
    envs: Sequence[EnvInstance],
    subprocesses: Subprocesses | None,
    numbers: range,
    config: AlgorithmConfig,
    agent: Agent,
    episodes: Episodes,
) -> tuple[Env, Collector]:
    """The batch and its collector. `numbers` are the places of these among the run's."""
    replays, needs = config.restore_env == "replay", training_needs(config, agent.policy.spec)
    clock = config.end_by_clock and not config.has_members
    if subprocesses or (form := tensor_form(envs[0])) is None:
        env = GymBatch(
            subprocesses or envs,
            config.seed,
            needs=needs,
            replay=replays,
            first=numbers.start,
            seeding=seeding_of(envs[0], config.env_seeding),
        )
        return env, Collector(
            env, agent.policy, episodes.watch, replays=env.replays, end_by_clock=clock
        )
    from tfddpg.envs.tensor.batch import TensorBatch
    from tfddpg.run.collect.graph_collector import GraphCollector

    batch = TensorBatch(
        form.env,
        len(numbers),
        form.limit,
        config.seed,
        needs=needs,
        first=numbers.start,
        repeat=form.repeat,
    )
    if agent.runs_in_graph:
        return batch, GraphCollector(batch, agent, episodes, clock)
    return batch, Collector(batch, agent.policy, episodes.watch, end_by_clock=clock)

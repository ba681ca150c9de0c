"""Choosing the collector that suits the environments of this process."""

from collections.abc import Sequence

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.interfaces import Agent, Env
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.source import tensor_form
from tfddpg.run.collect.collector import Collector
from tfddpg.run.collect.episodes import Episodes


def local_collector(
    envs: Sequence[EnvInstance] | Subprocesses,
    numbers: range,
    config: AlgorithmConfig,
    agent: Agent,
    episodes: Episodes,
) -> tuple[Env, Collector]:
    """The batch and its collector. `numbers` are the places of these among the run's."""
    replays, needs = config.restore_env == "replay", config.needs(agent.policy.spec)
    if isinstance(envs, Subprocesses) or (form := tensor_form(envs[0])) is None:
        env = GymBatch(envs, config.seed, needs=needs, replay=replays, first=numbers.start)
        return env, Collector(env, agent.policy, episodes.watch, replays=replays)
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
        return batch, GraphCollector(batch, agent, episodes)
    return batch, Collector(batch, agent.policy, episodes.watch)

"""Shared by the tests."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from tfddpg.algorithms.registry import config_class, make_agent
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.source import is_typed_as_id
from tfddpg.run.collect.collector import Collector
from tfddpg.run.preset_choice import TaskFacts
from tfddpg.run.resolver import layered_settings
from tfddpg.run.settings import explicit_settings
from tfddpg.testing.runs import differences, inputs_for, made, stored  # noqa: F401
from tfddpg.testing.runs import train_briefly as train  # noqa: F401

ROOT = Path(__file__).parents[1]
PROBES = ROOT / "tests" / "probes.py"
#: Most of the suite's time is compiling.
QUICK_COMPILING = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
#: For a test of the loop alone. An iteration is one step.
NO_UPDATES = {"learning_starts": 10**6, "buffer_size": 500, "train_freq": 1}
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"} | QUICK_COMPILING


def new_settings(kind, name, spec, explicit, single=False, typed=None):
    """What a new run gets on a task with this name and these spaces."""
    return layered_settings(
        kind, TaskFacts(name, spec, is_typed_as_id(typed, name), single), explicit
    ).config


def wait_for(process, condition, seconds=400):
    """Poll until the condition holds. The process must not end before."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            process.kill()
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)


def events(folder):
    """Every event in a run's log, read raw, so that nothing hides a doubled step."""
    files = sorted(Path(folder, "log").iterdir())
    return [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]


def curves(folder):
    """(step, value) points by tag."""
    found = {}
    for event in events(folder):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


def files_of(folder):
    """The content of every file in a folder, but for the lock."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def flip(path, place=-1):
    """Change one bit of a file."""
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


def start(*arguments, optimised=False):
    """Start the command in a process of its own. If `optimised`, it compiles as a user's does."""
    cluster = {name: x for name, x in os.environ.items() if name.startswith("RAY_")}
    own = {"PYTHONPATH": str(ROOT)} | ({"XLA_FLAGS": ""} if optimised else {})
    return subprocess.Popen(
        [sys.executable, "-m", "tfddpg", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=ENVIRONMENT | cluster | own,
    )


def one(*values):
    """A float32 vector."""
    return np.array(values, np.float32)


def _eagerly(act, mode, *arguments):
    from tfddpg.runtime.backend import tf

    result = act(*tf.nest.map_structure(tf.constant, arguments), mode)
    return tf.nest.map_structure(np.asarray, result)


def learn_eagerly(agent, steps):
    """`learn`, without compiling."""
    from tfddpg.runtime.backend import tf

    agent.read_report(agent.learn_in_graph(tf.nest.map_structure(tf.constant, steps)).numpy())


class Eager:
    """An agent that learns without being compiled, which is quicker for a few small updates."""

    def __init__(self, algorithm, make_env, config):
        kind, explicit = config_class(algorithm), explicit_settings(algorithm, config)
        spec = spec_of(made(make_env))
        self.config = config = new_settings(kind, "the probe", spec, {"steps": 1000} | explicit)
        self.envs = [made(make_env) for _ in range(config.num_envs)]
        batch = GymBatch(self.envs, config.seed, needs=config.needs(spec))
        config.check(batch.spec, "the probe")
        self.agent = make_agent(algorithm, batch.spec, config)
        if spec.team and not config.has_members:
            policy = self.agent.policy
            policy._compiled = {
                mode: partial(_eagerly, policy.decide, mode) for mode in policy._compiled
            }
        self.collector = Collector(batch, self.agent.policy, lambda *_: None)
        self.collector.begin()

    def rollout(self):
        """The next trajectory, as tensors."""
        from tfddpg.runtime.backend import tf

        return tf.nest.map_structure(tf.constant, self.collector.collect(self.agent.rollout_length))

    def learn(self, iterations=1):
        """The metrics' means over that many iterations."""
        for _ in range(iterations):
            if hasattr(self.agent, "learners"):
                for learner in self.agent.learners:
                    learner.agent.learn = partial(learn_eagerly, learner.agent)
                self.collector.run_iteration(self.agent)
                continue
            learn_eagerly(self.agent, self.collector.collect(self.agent.rollout_length))
        return self.agent.metrics()

    def arrays(self):
        """The agent's state, by `PART/NAME`."""
        parts = self.agent.parts().items()
        return {f"{p}/{n}": a for p, part in parts for n, a in part.state().arrays.items()}


def put_weights(agent, weights):
    """Overwrite those of an agent's weights that are named."""
    for part in (agent.parts()["policy"], agent.parts()["weights"]):
        state = part.state()
        state.arrays = {n: np.array(weights.get(n, a)) for n, a in state.arrays.items()}
        part.restore(state)


def untrained_run(algorithm, env, settings, folder):
    """A run folder with a policy alone, whose weights are all random and whose masks count."""
    from tfddpg.algorithms.registry import make_policy
    from tfddpg.storage.checkpoint import write_checkpoint
    from tfddpg.storage.manifest import Identity

    spec, rng = spec_of(made(env)), np.random.default_rng(0)
    config = config_class(algorithm).layered(settings)
    state = make_policy(algorithm, spec, config).state()
    for name, array in state.arrays.items():
        state.arrays[name] = (array + rng.uniform(-0.1, 0.1, array.shape)).astype(array.dtype)
    state.meta["masked"] = state.meta["masked"] is False or state.meta["masked"]
    names = {"env": "probe", "env_typed": None, "env_make_up": "probe", "versions": {}}
    identity = Identity(
        algorithm=algorithm, spaces=spec.to_json(), config=config.to_json(), **names
    )
    Path(folder).mkdir()
    write_checkpoint(Path(folder, f"{algorithm}-0"), identity, 0, {"policy": state})

import os
import shutil

import pytest
from hypothesis import settings
from tensorboard.compat.proto.graph_pb2 import GraphDef

from tests.helpers import QUICK_COMPILING, train
from tests.probes import Walk
from tfddpg.cli.main import main

if "TFDDPG_DEVICE" not in os.environ:  # a real device is tested with the compiler that users get
    os.environ.update(QUICK_COMPILING)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_graph_tab(request, monkeypatch):
    """Tracing an update again for TensorBoard is a fifth of a short run, so few tests do it."""
    if not request.node.get_closest_marker("graph_tab"):
        from tfddpg.agents.off_policy import OffPolicyAgent
        from tfddpg.agents.on_policy import OnPolicyAgent
        from tfddpg.agents.search_agent import SearchAgent

        for agent in (OffPolicyAgent, OnPolicyAgent, SearchAgent):
            monkeypatch.setattr(agent, "graph", lambda _: GraphDef())


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    train(Walk, folder, 300, checkpoint_every=100, eval_every=100, eval_episodes=3, log_every=50)
    return folder


@pytest.fixture
def run(_finished, tmp_path):
    """A copy of a 300-step DDPG run on `Walk`, with checkpoints at 100, 200 and 300."""
    return shutil.copytree(_finished, tmp_path / "run")


@pytest.fixture
def command(capfd):
    """Runs the command line in this process, and gives its status, output and errors."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capfd.readouterr()

    return call

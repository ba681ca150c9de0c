import os
import shutil

import pytest
from hypothesis import settings

from tests.helpers import train
from tests.probes import Walk

# Most of the suite's time is compiling. Commands that tests start compile as a user's do.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    train(Walk, folder, 300, checkpoint_every=100, eval_every=100, eval_episodes=3, log_every=50)
    return folder


@pytest.fixture
def run(_finished, tmp_path):
    """A copy of a 300-step DDPG run on `Walk`, with checkpoints at 100, 200 and 300."""
    return shutil.copytree(_finished, tmp_path / "run")

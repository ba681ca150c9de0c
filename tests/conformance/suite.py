"""What the conformance tests share. An algorithm joins them by being in the registry."""

import numpy as np
import pytest

from tests.helpers import ROOT, train
from tests.probes import Walk
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.testing.runs import acts, probe

STORED = ROOT / "tests" / "stored"


BY_HAND = pytest.mark.extended, pytest.mark.exhaustive


def in_tiers(quick="", extended="", offline=True):
    """Every algorithm, for a test of code that they share. Those not named are exhaustive tests."""
    marks = dict.fromkeys(ALGORITHMS, BY_HAND)
    marks |= dict.fromkeys(extended.split(), pytest.mark.extended) | dict.fromkeys(
        quick.split(), ()
    )
    names = [name for name in marks if offline or not config_class(name).offline]
    return [pytest.param(name, marks=marks[name]) for name in names]


#: Those that are another's learner with another loss, or with other settings.
VARIANTS = "td3", "tqc", "a2c", "qrdqn", "bc", "vdn"
#: For a slow test: two algorithms by default, those with machinery of their own as extended tests.
BY_FAMILY = in_tiers("ddpg ppo", "dqn maddpg mappo muzero selfplay")


def oldest_run(algorithm):
    """Its stored run of the first format that it had."""
    return min(STORED.glob(f"{algorithm}-format*"))


def store_missing_checkpoints():
    """Add a tiny run of each new algorithm. Existing ones stay: they are what must keep opening."""
    from tfddpg.storage.manifest import FORMAT_VERSION

    for algorithm in ALGORITHMS:
        folder = STORED / f"{algorithm}-format{FORMAT_VERSION}"
        if not folder.exists():
            options = {"net_arch": [4], "normalize_observations": True, "frame_stack": 2}
            agent = train(probe(Walk, algorithm), folder, 150, algorithm, **options)
            actions = acts(agent, np.linspace(-1, 1, 5)[:, None])
            np.savetxt(folder / "actions.txt", actions.ravel())
            for path in [folder / ".lock", *(folder / "log").iterdir()]:
                path.unlink()


if __name__ == "__main__":  # python -m tests.conformance.suite
    store_missing_checkpoints()

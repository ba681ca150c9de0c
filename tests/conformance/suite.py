"""What the conformance tests share. An algorithm joins them by being in the registry."""

from functools import cache, partial

from tests.helpers import ROOT, train
from tests.probes import Walk
from tfddpg import InputError
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.envs.gym_spaces import spec_of

STORED = ROOT / "tests" / "stored"


@cache
def is_discrete(algorithm):
    """Whether an algorithm gets the discrete form of the probes, having refused the Box."""
    try:
        config_class(algorithm)().check(spec_of(Walk()), "Walk")
    except InputError:
        return True
    return False


def probe(kind, algorithm):
    """A function that makes the form of a probe that suits the algorithm."""
    return partial(kind, is_discrete(algorithm))


def store_missing_checkpoints():
    """Add a tiny run of each new algorithm. Existing ones stay: they are what must keep opening."""
    import numpy as np

    from tfddpg.storage.manifest import FORMAT_VERSION

    for algorithm in ALGORITHMS:
        folder = STORED / f"{algorithm}-format{FORMAT_VERSION}"
        if not folder.exists():
            options = {"net_arch": [4], "normalize_observations": True, "frame_stack": 2}
            agent = train(probe(Walk, algorithm), folder, 150, algorithm, **options)
            actions, _ = agent.predict(np.linspace(-1, 1, 5)[:, None])
            np.savetxt(folder / "actions.txt", actions)
            for path in [folder / ".lock", *(folder / "log").iterdir()]:
                path.unlink()


if __name__ == "__main__":  # python -m tests.conformance.suite
    store_missing_checkpoints()

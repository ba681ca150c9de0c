"""What the conformance tests share. An algorithm joins them by being in the registry."""

from functools import cache, partial

import numpy as np
import pytest

from tests.helpers import ROOT, made, train
from tests.probes import Walk
from tests.team_probes import Side
from tfddpg import InputError
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.envs.source import spec_of

STORED = ROOT / "tests" / "stored"
#: For a slow test: one algorithm of each family by default, and the rest as extended tests.
BY_FAMILY = [
    pytest.param(name, marks=[] if name in ("ddpg", "ppo") else pytest.mark.extended)
    for name in ALGORITHMS
]


def is_team(algorithm):
    """Whether an algorithm gets two players, each with a probe of its own."""
    return "teams" in config_class(algorithm).model_fields


def _probe(kind, algorithm, discrete):
    one = partial(kind, discrete)
    return partial(Side, one, one) if is_team(algorithm) else one


def acts(agent, observations):
    """The actions that `predict` gives for [B, 1] observations, by every player side by side."""
    if not is_team(agent.algorithm):
        return agent.predict(observations)[0]
    actions, _ = agent.predict(dict.fromkeys(agent.policy.spec.players, observations))
    return np.concatenate(list(actions.values()), axis=1)


@cache
def is_discrete(algorithm):
    """Whether an algorithm gets the discrete form of the probes, having refused the Box."""
    try:
        config_class(algorithm)().check(spec_of(made(_probe(Walk, algorithm, False))), "Walk")
    except InputError:
        return True
    return False


def probe(kind, algorithm):
    """A function that makes the form of a probe that suits the algorithm."""
    return _probe(kind, algorithm, is_discrete(algorithm))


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

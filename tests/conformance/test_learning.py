"""Every built-in algorithm passes the checks that a user's must, with one XLA program."""

import pytest

from tests.conformance.suite import BY_FAMILY, in_tiers
from tfddpg import testing
from tfddpg.runtime.compiled import Compiled


@pytest.mark.parametrize(
    "algorithm", in_tiers("ddpg sac ppo dqn maddpg mappo", "qmix muzero alphazero selfplay td3bc")
)
def test_it_climbs_the_ladder_with_programs_that_are_traced_once(algorithm, monkeypatch):
    used, call = set(), Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda f, *a: (used.add(f), call(f, *a))[1])
    testing.check_learning(algorithm)
    assert used
    for function in used:
        (concrete,) = function.function._list_all_concrete_functions()
        assert (function.traces, function.function.experimental_get_tracing_count()) == (1, 1)
        assert concrete.function_def.attr["_XlaMustCompile"].b


@pytest.mark.parametrize("algorithm", BY_FAMILY)
def test_it_bootstraps_at_a_time_limit(algorithm):
    testing.check_time_limits(algorithm)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from tfddpg.ops.arrays import HOST
from tfddpg.ops.keys import key
from tfddpg.ops.losses import td_error
from tfddpg.ops.normalisers import RewardNormaliser, RunningMeanStd
from tfddpg.ops.returns import n_step
from tfddpg.runtime import compiled
from tfddpg.runtime.backend import tf, without_chatter


@pytest.mark.parametrize("jit", [False, True])
def test_n_step_sums_its_window_and_bootstraps_unless_the_task_ended(jit):
    reward = tf.constant([[1.0] * 3, [2.0] * 3, [4.0] * 3])
    function = tf.function(lambda *a: n_step(*a, gamma=0.5), jit_compile=jit)
    total, discount = function(reward, tf.constant([False, False, True]), tf.constant([3, 2, 1]))
    assert_allclose(total, [1 + 0.5 * 2 + 0.25 * 4, 1 + 0.5 * 2, 1])
    assert_allclose(discount, [0.125, 0.25, 0])


def test_a_target_never_broadcasts_against_a_column():
    with pytest.raises(ValueError, match="does not fit"):
        td_error(tf.zeros([4]), tf.zeros([4, 1]))
    with pytest.raises(ValueError, match="does not fit"):
        td_error(tf.zeros([4, 1]), tf.zeros([4]))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(0, 99))
def test_moments_equal_numpys_over_the_valid_rows(sizes, seed):
    rng, moments, seen = np.random.default_rng(seed), RunningMeanStd(2), []
    for size in sizes:
        rows, valid = rng.normal(100, 3, (size, 2)), rng.random(size) < 0.7
        valid[0] |= not seen
        moments.update(tf.constant(rows), tf.constant(valid))
        seen += list(rows[valid])
    assert_allclose(moments.mean.numpy(), np.mean(seen, axis=0))
    assert_allclose(moments.variance.numpy(), np.var(seen, axis=0), atol=1e-9)


def test_rewards_are_divided_by_the_spread_of_returns_within_episodes():
    scale = RewardNormaliser(1, gamma=0.5)
    for reward, first in [(2.0, True), (2.0, False), (4.0, True)]:
        scale.update(tf.constant([[reward]]), tf.constant([[first]]), tf.constant([[True]]))
    assert_allclose(scale(tf.constant([1.0, 1e3])), [1 / np.std([2, 3, 4]), 10], rtol=1e-6)


def test_keys_differ_by_seed_stream_and_counter_under_xla():
    @tf.function(jit_compile=True)
    def draw(count):
        pairs = [(seed, stream) for seed in (0, 1, 2**32) for stream in "ab"]
        return [tf.random.stateless_uniform([], key(*pair, count)) for pair in pairs]

    drawn = [float(x) for count in (0, 1, 2, 0) for x in draw(tf.constant(count, tf.int64))]
    assert len(set(drawn)) == 18
    assert drawn[:6] == drawn[18:]


@pytest.mark.parametrize("direct", [True, False])
def test_a_compiled_call_keeps_no_hold_on_its_arguments_or_results(direct, monkeypatch):
    if not direct:
        monkeypatch.setattr(compiled, "_eager_context", None)
    kept = tf.Variable([0.0, 0.0])

    def swap(x, flag):
        old = kept.read_value()
        kept.assign(x)
        return [old, x, ~flag]

    function = compiled.Compiled(swap, "swap")
    first = function(np.float32([1, 2]), np.array([True]))
    second = function(np.float32([3, 4]), np.array([False]))
    assert [a.tolist() for a in first] == [[0, 0], [1, 2], [False]]
    assert [a.tolist() for a in second] == [[1, 2], [3, 4], [True]]
    assert function.traces == 1


def test_start_up_chatter_is_dropped_and_errors_are_kept():
    error = "E0000 00:00:1.5 12 dso_loader.cc:64] Could not load libcudnn.so.9\n"
    chatter = (
        "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n"
        "I0000 00:00:1.0 12 cudart_stub.cc:31] Could not find cuda drivers on your machine\n"
    )
    assert without_chatter(chatter + error) == error


def test_a_large_product_on_the_host_has_one_thread_and_leaves_blas_as_it_was():
    def threads():
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    class Watched(np.ndarray):
        def __matmul__(self, other):
            return threads()

    with threadpool_limits(2, "blas"):
        assert HOST.matmul(np.ones((99, 99)).view(Watched), np.ones((99, 99))) == {1}
        assert threads() == {2}

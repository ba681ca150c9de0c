"""Windows of stored steps, against a loop over one episode at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tfddpg.data.sequences import AGAIN, SearchTable
from tfddpg.ops.support import Support, bound_state, squash, unsquash
from tfddpg.runtime.backend import tf


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 4), st.sampled_from([0.5, -1.0]))
def test_targets_stop_at_either_end_and_bootstrap_only_at_a_time_limit(seed, unroll, n, gamma):
    rng, (time, envs) = np.random.default_rng(seed), (12, 2)
    ending = rng.choice(3, (time, envs), p=[0.7, 0.15, 0.15])  # 1 is a true end, and 2 a limit
    steps = {
        name: np.float32(rng.integers(1, 9, (time, envs))) for name in ("action", "reward", "value")
    }
    steps |= {"terminated": ending == 1, "first": np.roll(ending > 0, 1, axis=0)}
    steps["policy"] = np.float32(rng.dirichlet([1, 1], (time, envs)))
    table = SearchTable(18, 2, envs)
    for half in (slice(6), slice(6, None)):
        table.append(
            {name: tf.constant(x[half].reshape(12, *x.shape[2:])) for name, x in steps.items()}
        )
    window = tf.nest.map_structure(
        np.array, table.unrolled(tf.range(6, 24, dtype=tf.int64), unroll, n, gamma)
    )
    for place, (start, env) in enumerate(divmod(number, envs) for number in range(6, 24)):
        end = next((t for t in range(start, time) if ending[t, env]), time - 1)
        for k, t in enumerate(range(start, start + unroll + 1)):
            at, last = (k, place), min(t + n - 1, end)
            assert (window.real[at], window.over[at]) == (
                t <= end,
                t > end and ending[end, env] == 1,
            )
            assert window.known[at] == sum(
                gamma ** (i - t) * steps["reward"][i, env] for i in range(t, last + 1)
            )
            assert_allclose(window.policy[at], steps["policy"][t, env] if t <= end else 0.5)
            assert window.discount[at] == (t <= end and ending[last, env] != 1) * gamma ** (
                last + 1 - t
            )
            if t <= end:
                assert (window.last[at], window.has_search[at]) == (last * envs + env, last < end)
                assert last == end or window.searched[at] == steps["value"][last + 1, env]


@settings(max_examples=5)
@given(st.integers(0, 99), st.integers(1, 4))
def test_a_return_changes_sides_only_where_the_turn_does(seed, n):
    rng, table = np.random.default_rng(seed), SearchTable(9, 1, 1, {AGAIN: ()})
    reward, again = np.float32(rng.integers(1, 9, 9)), rng.random(9) < 0.5
    steps = dict.fromkeys(["action", "value", "first", "terminated", "policy"], tf.zeros(9))
    table.append(steps | {"reward": tf.constant(reward), AGAIN: tf.constant(again)})
    window = table.unrolled(tf.range(9, dtype=tf.int64), 1, n, 0.5)
    for k, start in np.ndindex(2, 8):
        known, discount = 0, 1
        for t in range(start + k, min(start + k + n, 9)):
            known, discount = known + discount * reward[t], discount * (0.5 if again[t] else -0.5)
        assert (window.known[k, start], window.discount[k, start]) == (known, discount)


def test_the_transform_is_the_papers_and_bins_give_their_number_back():
    x = np.float32([-900, -3, -1e-3, 0, 0.5, 8, 99])
    assert_allclose(
        squash(x), np.sign(x) * (np.sqrt(np.abs(np.float64(x)) + 1) - 1) + 1e-3 * x, rtol=1e-6
    )
    assert_allclose(unsquash(squash(x)), x, rtol=1e-5)
    support = Support(99, 11)
    weights = support.encode(x).numpy()
    assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    assert_allclose(support.decode(np.log(weights + 1e-30)), x.clip(-99, 99), rtol=1e-5, atol=1e-5)
    assert float(support.loss(tf.zeros([1, 11]), [3.0])[0]) == pytest.approx(np.log(11))


def test_a_flat_state_is_bounded_to_zeros_with_a_finite_gradient():
    state = tf.constant([[2.0, 4, 10], [7, 7, 7]])
    with tf.GradientTape() as tape:
        tape.watch(state)
        bounded = bound_state(state)
    assert bounded.numpy().tolist() == [[0, 0.25, 1], [0, 0, 0]]
    assert np.isfinite(tape.gradient(bounded, state)).all()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from tfddpg import PPOConfig
from tfddpg.data.rollout import Minibatches, as_sequences, last_valid
from tfddpg.nn.gru import GRU
from tfddpg.nn.weights import Scope, VariableState
from tfddpg.ops.keys import Key, key
from tfddpg.ops.losses import standardised
from tfddpg.ops.returns import advantages
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf


@given(st.integers(0, 10**6))
def test_gae_is_the_weighted_sum_of_errors_up_to_either_kind_of_ending(seed):
    rng = np.random.default_rng(seed)
    reward, value, next_value = rng.normal(size=(3, 6, 1)).astype(np.float32)
    terminated, cut = rng.random((2, 6, 1)) < 0.2
    error = reward + 0.9 * next_value * ~terminated - value
    expected = np.zeros((6, 1))
    for start in range(6):
        for t in range(start, 6):
            expected[start] += (0.9 * 0.7) ** (t - start) * error[t]
            if terminated[t] or cut[t]:
                break
    given = map(tf.constant, (reward, value, next_value, terminated, cut))
    assert_allclose(advantages(*given, gamma=0.9, lam=0.7), expected, atol=1e-5)


def test_standardising_ignores_padding_and_keeps_a_lone_advantage():
    advantage = tf.constant([1.0, 3.0, 99.0])
    assert_allclose(standardised(advantage, tf.constant([1.0, 1, 0]))[:2], [-(0.5**0.5), 0.5**0.5])
    assert standardised(advantage, tf.constant([0.0, 1, 0]))[1] == 3


@given(st.lists(st.booleans(), min_size=1, max_size=40).filter(any), st.integers(1, 40))
def test_each_epoch_deals_every_real_number_once_in_as_few_minibatches_as_can_be(real, size):
    batches, count = Minibatches(tf.constant(real), size, 3, tf.constant([1, size])), sum(real)
    assert batches.count == 3 * -(-count // size)
    epochs = batches[tf.range(batches.count)].numpy().reshape(3, -1)
    assert (np.sort(epochs[:, :count]) == np.flatnonzero(real)).all() and (
        epochs[:, count:] < 0
    ).all()
    assert count < 10 or len({epoch.tobytes() for epoch in epochs}) == 3


def test_a_columns_memory_stops_at_its_last_real_step():
    states, valid = tf.constant([[1, 2, 3], [4, 5, 6]]), tf.constant([[1, 1, 0], [1, 0, 0]]) > 0
    assert last_valid(states, valid, tf.constant([7, 8, 9])).numpy().tolist() == [4, 2, 9]


def test_compiled_dealing_shuffles_each_rollout_and_epoch_afresh():
    def deal(number):
        return Minibatches(tf.ones(2048, tf.bool), 64, 3, key(0, "test", number))[tf.range(96)]

    compiled = tf.function(deal, jit_compile=True)
    epochs = np.reshape([compiled(tf.constant(n, tf.int64)) for n in range(2)], (6, 2048))
    assert (np.sort(epochs) == np.arange(2048)).all()
    assert np.abs(np.corrcoef([*epochs, np.arange(2048)]) - np.eye(7)).max() < 0.1


def test_a_sequence_is_consecutive_steps_of_one_environment():
    steps = tf.constant([[0, 10], [1, 11], [2, 12], [3, 13]])
    assert as_sequences(steps, 2).numpy().T.tolist() == [[0, 1], [10, 11], [2, 3], [12, 13]]


def test_a_schedule_joins_its_points_and_holds_its_ends():
    points = ((10, 1.0), (20, 3.0), (40, 0.5))
    got = [factor_at(points, tf.constant(step), 99) for step in (0, 15, 30, 70)]
    assert_allclose(got, [1, 2, 1.75, 0.5])


@pytest.mark.parametrize("name", ["uniform", "normal", "gumbel"])
def test_a_keys_numbers_are_independent_draws_from_their_distribution(name):
    base = Key.of(0, "test", 2000)
    columns = [getattr(k, name)([2]) for k in (base, base, base.fold(0), base.fold(1))]
    drawn = np.concatenate(columns, axis=1)
    law = {"uniform": stats.uniform, "normal": stats.norm, "gumbel": stats.gumbel_r}[name]
    assert stats.kstest(drawn.ravel(), law.cdf).pvalue > 0.01
    assert np.abs(np.corrcoef(drawn.T) - np.eye(8)).max() < 0.08


def test_the_gru_computes_as_kerass():
    import keras

    scope, x = Scope(0, "gru"), np.random.default_rng(0).normal(size=(5, 2, 3)).astype(np.float32)
    ours, theirs = GRU(scope, 3, [], 4, PPOConfig()), keras.layers.GRU(4, return_sequences=True)
    weights, order = VariableState(scope.blocks).state().arrays, np.r_[4:8, 0:4, 8:12]
    theirs.build((2, 5, 3))
    kernels = [weights[f"gru/{name}/kernel"][:, order] for name in ("input/output", "state")]
    theirs.set_weights([*kernels, np.zeros((2, 12))])
    first = tf.constant([[False] * 2] * 3 + [[True, False]] + [[False] * 2])
    got = (
        ours.unroll(tf.constant(x.reshape(10, 3)), tf.zeros([2, 4]), first).numpy().reshape(5, 2, 4)
    )
    assert_allclose(got[:, 1], theirs(x.transpose(1, 0, 2))[1], atol=1e-5)
    assert_allclose(got[3:, 0], theirs(x[3:].transpose(1, 0, 2))[0], atol=1e-5)

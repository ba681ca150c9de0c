"""The ported networks, replay and noise, used without `DDPG`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tfddpg import ActorNetwork, CriticNetwork, InputError, OUNoise, ReplayBuffer


def test_a_hand_written_update_finds_the_best_action():
    sess, settings = object(), {"net_arch": [32], "learning_rate": 0.01, "tau": 1.0, "seed": 0}
    actor, rng = ActorNetwork(sess, 1, 0, 1, **settings), np.random.default_rng(0)
    states = np.zeros((64, 1))
    with pytest.raises(InputError, match="Build a CriticNetwork"):
        actor.train(states)
    critic = CriticNetwork(sess, 1, 0, 1, **settings)
    actor.create_network("placeholder")
    for _ in range(400):
        actions = rng.uniform(-1, 1, (64, 1))
        critic.train(-np.abs(actions - 0.4), states, actions)
        actor.train(states)
    assert actor.action([0.0]) == pytest.approx([0.4], abs=0.05)
    assert abs(actor.target_actions(states)).max() < 0.05
    actor.update_target()
    critic.update_target()
    assert_allclose(actor.target_actions(states), actor.actions(states), atol=1e-6)
    assert_allclose(critic.target_q_value(states, actions), -np.abs(actions - 0.4), atol=0.1)


def test_sess_may_be_none_or_left_out_and_bytes_are_scaled():
    states = np.random.default_rng(0).integers(0, 256, (3, 20, 20, 2), np.uint8)
    actions = ActorNetwork(None, 20, 2, 5, seed=1).actions(states)
    assert actions.shape == (3, 5)
    assert_allclose(ActorNetwork(20, 2, 5, seed=1).actions(states / 255), actions, atol=1e-6)
    critic = CriticNetwork(state_dim=20, state_channel=2, action_dim=5)
    assert critic.target_q_value(states, actions).shape == (3, 1)
    assert ActorNetwork(7, None, 2).action(np.zeros(7)).shape == (2,)


def test_twin_critics_start_different_and_idle_settings_are_refused():
    one, other = (CriticNetwork(2, 0, 1).q_value([[1, 1]], [[1]]) for _ in range(2))
    assert one != other
    with pytest.raises(InputError, match="gamma would have no effect"):
        CriticNetwork(2, 0, 1, gamma=0.5)


def test_the_buffer_keeps_the_newest_and_gives_them_back_as_they_came():
    buffer = ReplayBuffer(3)
    with pytest.raises(InputError, match="none has been added"):
        buffer.get_recent_state()
    for n in range(5):
        buffer.add([n, 0.1], n, -n, [n + 1, 0.1], n == 4)
    assert buffer.size() == 3
    assert sorted(action for _, action, *_ in buffer.get_batch(3)) == [2, 3, 4]
    state, action, reward, after, done = buffer.get_recent_state()
    assert (state.tolist(), action, reward, after.tolist(), done) == (
        [4, 0.1],
        4,
        -4,
        [5, 0.1],
        True,
    )
    with pytest.raises(InputError, match="at most the 3"):
        buffer.get_batch(4)
    with pytest.raises(InputError, match="like the first"):
        buffer.add([1], 0, 0, [1], False)


def test_the_buffer_copies_images_that_the_caller_reuses():
    buffer, image = ReplayBuffer(10**9), np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    original = image.copy()
    buffer.add(image, [0.0], 0, image, False)
    image += 1
    assert_array_equal(buffer.get_batch(1)[0][0], original)


def test_ou_noise_has_its_stationary_mean_and_spread():
    noise = OUNoise(2, mu=1, seed=0)
    values = np.array([noise.noise() for _ in range(20_000)])
    assert values.mean(0) == pytest.approx([1, 1], abs=0.03)
    assert values.std(0) == pytest.approx(0.2 / np.sqrt(1 - 0.85**2), rel=0.04)
    noise.reset()
    assert noise.state.tolist() == [1, 1]
    assert OUNoise(1).noise() != OUNoise(1).noise()

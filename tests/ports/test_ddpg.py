"""`DDPG` in a user's own loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import curves, differences, stored
from tests.probes import Walk
from tfddpg import DDPG, InputError

SMALL = {"net_arch": [16], "batch_size": 16, "learning_starts": 20}


def drive(agent, until):
    """Episodes of 7 steps, whose states depend on the step's number alone."""
    for step in range(agent.time_step, until + 1):
        state, after = np.sin([step, 2 * step]), np.sin([step + 1, 2 * step + 2])
        action = agent.noise_action(state)
        agent.perceive(state, action, action[0] * state[0], after, step % 14 == 0, step % 14 == 7)


def test_the_ported_sizes_train_save_and_resume_at_the_saved_step_plus_one(tmp_path):
    agent, rng = DDPG(84, 4, 2), np.random.default_rng(0)
    frames = rng.integers(0, 256, (84, 84, 105), np.uint8)
    assert agent.time_step == 1
    untrained = agent.action(frames[..., :4])
    for step in range(101):
        assert_array_equal(agent.action(frames[..., :4]), untrained)
        state, after = frames[..., step : step + 4], frames[..., step + 1 : step + 5]
        agent.perceive(state, agent.noise_action(state), 1.0, after, step == 49)
    trained = agent.action(frames[..., :4])
    assert trained.shape == (2,) and not np.array_equal(trained, untrained)
    assert_array_equal(agent.replay_buffer.get_recent_state()[3], after)
    agent.save()

    folder = tmp_path / "models_ddpg" / "DDPG-84x84x4-2-seed0"
    tensors = stored(folder)
    assert (folder / "ddpg-101").is_dir()
    assert len(tensors["replay/frames/image/planes"]) == 105
    assert tensors["policy/actor/layer0/kernel"].shape == (11 * 11 * 64, 512)
    assert tensors["weights/critic/0/layer0/kernel"].shape == (11 * 11 * 64 + 2, 512)
    assert curves(folder)["reward"] == [(50, 50)]
    resumed = DDPG(84, 4, 2)
    assert (resumed.time_step, resumed.replay_buffer.size()) == (102, 101)
    assert_array_equal(resumed.action(frames[..., :4]), trained)
    assert_allclose(tfddpg.load(folder).predict(frames[..., :4])[0], trained, atol=1e-6)


def test_it_resumes_bit_for_bit_from_its_own_periodic_save():
    settings = SMALL | {"n_steps": 3, "normalize_observations": True, "checkpoint_every": 30}
    drive(DDPG(2, 0, 1, dir="unbroken", **settings), 90)
    drive(DDPG(2, 0, 1, dir="broken", **settings), 44)
    resumed = DDPG(2, 0, 1, dir="broken")
    assert resumed.time_step == 31
    drive(resumed, 90)
    assert differences("unbroken", "broken") == []
    assert curves("broken")["reward"] == curves("unbroken")["reward"]

    drive(resumed, 95)
    resumed.load_time_step()
    assert (resumed.time_step, resumed.replay_buffer.size()) == (91, 95)
    resumed.load_network()
    assert (resumed.time_step, resumed.replay_buffer.size()) == (91, 90)
    with pytest.raises(InputError, match="cannot change its net_arch"):
        DDPG(2, 0, 1, dir="broken", net_arch=[3])
    with pytest.raises(InputError, match="holds another run"):
        DDPG(3, 0, 1, dir="broken")
    resumed.close()
    with pytest.raises(InputError, match="holds another run"):
        tfddpg.train("ddpg", Walk, dir="broken")


@pytest.mark.parametrize(("done", "truncated", "value"), [(1, 0, 1), (1, 1, 2), (0, 1, 2)])
def test_a_time_limit_bootstraps_and_the_networks_are_the_trained_ones(done, truncated, value):
    agent = DDPG(1, None, 1, gamma=0.5, tau=0.2, learning_rate=0.01, **SMALL)
    for _ in range(300):
        agent.perceive([0.0], agent.noise_action([0.0]), 1.0, [0.0], done, truncated)
    action = agent.actor_network.target_actions([[0.0]])
    assert agent.critic_network.target_q_value([[0.0]], action) == pytest.approx(value, abs=0.05)


def test_noisy_actions_stay_within_the_bounds_and_done_resets_the_noise():
    agent = DDPG(2, 0, 2, action_low=[0, -3], action_high=[10, -1], noise_sigma=2, **SMALL)
    actions = np.array([agent.noise_action([0, 0]) for _ in range(100)])
    assert (actions.min(0).tolist(), actions.max(0).tolist()) == ([0, -3], [10, -1])
    agent.perceive([0, 0], [2.5, -1], 0, [0, 0], True)
    assert not agent.exploration_noise.state.any()
    assert agent.replay_buffer.get_recent_state()[1].tolist() == [-0.5, 1]


def test_float_images_of_any_shape_and_a_replay_filled_by_hand():
    settings = {"conv_layers": [(4, 3, 2)], "learning_rate": 1e-3, **SMALL}
    agent, rng = DDPG((9, 12), 3, 1, **settings), np.random.default_rng(0)
    state = rng.random((9, 12, 3))
    before = agent.action(state)
    agent.replay_buffer.add(state, 0.5, 1.0, state, True)
    agent.train()
    agent.save_network()
    assert_allclose(agent.replay_buffer.get_batch(1)[0][0], state, rtol=1e-6)
    assert DDPG((9, 12), 3, 1).action(state) == agent.action(state) != before


def test_a_new_episode_after_a_restart_is_not_joined_to_the_old_one():
    agent = DDPG(1, 0, 1, dir="run", **SMALL)
    agent.perceive([0], 0, 5, [1], False)
    agent.save()
    agent = DDPG(1, 0, 1, dir="run")
    agent.perceive([7], 0, 1, [8], True)
    agent.save()
    assert stored("run")["replay/first"].tolist() == [True, True]
    assert curves("run")["reward"] == [(2, 1)]


def test_an_inherited_replay_that_is_too_large_gets_a_notice(monkeypatch, capsys):
    monkeypatch.setattr("tfddpg.ports.classes.driver.memory_budget", lambda: 1e6)
    assert DDPG(2, 0, 1).replay_buffer.capacity == 1_000_000
    assert "smaller buffer_size" in capsys.readouterr().err


def test_bad_input_is_explained_and_not_stored():
    agent = DDPG(2, 0, 1, **SMALL)
    for call, message in [
        (lambda: agent.perceive([0, 0], 0, np.nan, [0, 0], False), "Step 1 .*reward.*NaN"),
        (lambda: agent.perceive([0, 0], [0, 0], 0, [0, 0], False), "action should have shape"),
        (lambda: agent.perceive([0, 0], 0, 0, [0], False), "next_state should have shape"),
        (agent.train, "Call perceive"),
        (lambda: DDPG(2, 0, 1, num_envs=4), "num_envs can take effect only"),
        (lambda: DDPG(2, 0, 1, gama=1), "Did you mean gamma"),
        (lambda: DDPG(2, 0, 1, action_high=np.inf), "finite"),
        (lambda: DDPG(2.5, 0, 1), "whole numbers"),
        (lambda: DDPG(3, 1, 1).action([0, 0, 0]), "pass 0 as state_channel"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert (agent.time_step, agent.replay_buffer.size()) == (1, 0)


def test_a_second_agent_may_read_the_folder_but_neither_saves_over_the_other():
    first = DDPG(2, 0, 1, dir="run", **SMALL)
    drive(first, 7)
    first.save()
    drive(first, 14)
    second = DDPG(2, 0, 1, dir="run")
    first.save()
    assert [step for step, _ in curves("run")["reward"]] == [7, 14]
    with pytest.raises(InputError, match="its own dir="):
        second.save()
    second.load_network()
    second.save()

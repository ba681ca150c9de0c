"""`MADDPG` with its ported methods, and in a user's own loop."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import curves, differences, stored
from tfddpg import MADDPG, InputError
from tfddpg.runtime.backend import tf

SMALL = {"net_arch": [8], "num_agents": 3}
OBS = np.random.default_rng(0).normal(size=(5, 3, 4)).astype(np.float32)  # [B, N, S]


def samples(reward=1.0):
    full = OBS.reshape(5, -1)
    return OBS, full, np.tanh(OBS[..., :2]), np.full((5, 3), reward), -OBS, -full, np.eye(5, 3)


def test_the_ported_defaults_and_shapes():
    weights = MADDPG(24, 2).maddpg_agent[1].critic.state_dict()
    assert weights["q0/layer0/kernel"].shape == (2 * 24 + 2 + 2 * 2, 512)
    assert weights["q0/layer1/kernel"].shape == (512, 256)
    team = MADDPG(4, 2, action_low=0, action_high=[1, 10], **SMALL)
    assert (len(team.maddpg_agent), team.iter) == (3, 0)
    actions = np.array(team.act(OBS.swapaxes(0, 1)))
    assert actions.shape == (3, 5, 2) and np.allclose(actions, [0.5, 5], rtol=0.05)
    assert_allclose(team.act(list(OBS[1]), batch=False), actions[:, 1], rtol=1e-6)
    assert_allclose(team.target_act_batch(3, OBS), actions, rtol=1e-6)
    assert_allclose(team.target_act(3, OBS), actions.swapaxes(0, 1), rtol=1e-6)
    for actors in (team.get_actors(), team.get_target_actors()):
        assert_allclose([actor(OBS[:, i]) for i, actor in enumerate(actors)], actions, rtol=1e-6)
    for noisy in (team.target_act_batch(3, OBS, 9), team.act_with_agent(3, 0, OBS, noise=9)):
        assert (np.min(noisy), np.max(noisy)) == (0, 10)


def test_act_with_agent_has_a_gradient_for_that_agent_only():
    team = MADDPG(4, 2, **SMALL)
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(team.act_with_agent(3, 1, OBS))
    (gradient,) = tape.gradient(total, team.get_actors()[1].trainable_variables)
    assert gradient.numpy().any(axis=1).tolist() == [False, True, False]


def test_update_trains_one_agent_and_update_targets_moves_all_by_tau():
    team = MADDPG(4, 2, tau=0.25, lr_critic=0.01, **SMALL)

    def biases():
        names = {"actor": "", "critic": "q0/", "target_critic": "q0/"}
        return np.array(
            [
                [
                    getattr(agent, name).state_dict()[f"{q}output/bias"][0]
                    for name, q in names.items()
                ]
                for agent in team.maddpg_agent
            ]
        )

    start = biases()
    team.update(samples(), 1, update_actor=False)
    team.update(samples(), 2)
    moved = biases() - start  # Adam's first step has the size of its rate
    assert_allclose(np.abs(moved), [[0, 0, 0], [0, 0.01, 0], [2e-4, 0.01, 0]], atol=1e-6)
    team.update_targets()
    assert_allclose((biases() - start)[:, 2], [0, 0.0025, 0.0025], atol=1e-6)
    assert team.iter == 1 and team.maddpg_agent[0].critic(*samples()[1:3]).shape == (5, 1)


def drive(team, until):
    """Episodes of 6 steps, in which agent 0 is done from the fourth."""
    for step in range(team.time_step, until + 1):
        seen, later = np.sin(step * OBS[0]), np.sin((step + 1) * OBS[0])
        actions = team.act(seen, noise=0.3)
        done = [step % 6 in (4, 5, 0), False, False]
        team.perceive(seen, actions, [1, 2, actions[2][0]], later, done, step % 6 == 0)


@pytest.mark.parametrize("discrete", [False, True])
def test_an_own_loop_resumes_bit_for_bit_at_the_saved_step_plus_one(discrete):
    options = SMALL | {"learning_starts": 10, "batch_size": 8, "discrete": discrete}
    whole = MADDPG(4, 2, dir="whole", checkpoint_every=16, **options)
    drive(whole, 32)
    shutil.copytree("whole", "part", ignore=shutil.ignore_patterns("*-32"))
    part = MADDPG(4, 2, dir="part", **options)
    assert (part.time_step, part.iter) == (17, 7)
    drive(part, 32)
    assert differences("whole", "part") == []
    assert curves("part")["reward/agent/agent_1"] == [(step, 12) for step in range(6, 31, 6)]
    replay = stored("part")
    assert replay["replay/inputs/group0/acting"][:6, 0].tolist() == [1, 1, 1, 1, 0, 0]
    assert replay["replay/next_inputs/group0/alive"][5].tolist() == [0, 1, 1]
    loaded, _ = tfddpg.load("part").predict({f"agent_{i}": x for i, x in enumerate(OBS[0])})
    own = np.array(part.act(OBS[0]))
    assert_array_equal(np.float32(list(loaded.values())), own.argmax(axis=1) if discrete else own)


def test_bad_arguments_are_refused_by_name():
    team = MADDPG(4, 2, **SMALL)
    for call, said in [
        (lambda: MADDPG(4, 0), "action_size should be a whole number"),
        (lambda: MADDPG(4, 2, num_envs=2), "only where tfddpg steps"),
        (lambda: team.act(OBS), r"\[N, B, S\], with N=3"),
        (lambda: team.target_act(0, OBS), "number of agents, 3, and not an index"),
        (lambda: team.update(samples(), 3), "from 0 to 2"),
        (lambda: team.update(samples()[:5], 0), r"samples should be \(obs, obs_full"),
        (lambda: team.update(samples(np.nan), 0), "reward should be finite"),
        (
            lambda: team.perceive(OBS[0], np.zeros((3, 2)), [1, 2], OBS[0], False),
            "not stored: reward",
        ),
        (team.train, "perceive"),
    ]:
        with pytest.raises(InputError, match=said):
            call()


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[n], other[n]) for n in one)


def test_a_member_acts_alone_as_it_does_in_the_team():
    team = MADDPG(4, 2, **SMALL)
    team.update(samples(), 1)
    member, own = team.maddpg_agent[1], OBS[:, 1]
    assert_allclose(member.act(own), team.act(OBS.swapaxes(0, 1))[1], rtol=1e-5)
    assert_allclose(member.target_act(own, True), team.target_act_batch(3, OBS)[1], rtol=1e-5)
    assert not np.allclose(member.act(own), member.target_act(own))
    assert member.act(own[0], 0.0, False).shape == (2,)
    noise = member.act(own[:1].repeat(2000, axis=0), 0.1) - member.act(own[0])
    assert np.std(noise) == pytest.approx(0.1, rel=0.05)


def test_one_agents_rate_is_set_alone_and_is_saved():
    team = MADDPG(4, 2, lr_critic=0.01, **SMALL)
    for group in team.maddpg_agent[1].critic_optimizer.param_groups:
        group["lr"] = 0.04
    team.save()
    team.close()
    team = MADDPG(4, 2, lr_critic=0.01, **SMALL)
    for agent, rate in enumerate([0.01, 0.04]):
        member = team.maddpg_agent[agent]
        before = member.critic.state_dict()["q0/output/bias"]
        team.update(samples(), agent)
        moved = member.critic.state_dict()["q0/output/bias"] - before
        assert abs(moved.item()) == pytest.approx(rate, rel=1e-3)
        assert member.critic_optimizer.learning_rate == pytest.approx(rate)
        assert member.actor_optimizer.param_groups == [{"lr": pytest.approx(2e-4)}]


@pytest.mark.parametrize("share_policy", [False, True])
def test_state_dicts_carry_an_agents_learning_over(share_policy):
    one, other = (MADDPG(4, 2, seed=n, share_policy=share_policy, **SMALL) for n in range(2))
    one.update(samples(), 1)
    one.maddpg_agent[1].actor_optimizer.learning_rate = 0.01
    names = [
        "actor",
        "critic",
        "target_actor",
        "target_critic",
        "actor_optimizer",
        "critic_optimizer",
    ]
    untouched = other.maddpg_agent[0].actor.state_dict()
    for agent in (1, 2, 0):
        if agent == 0:
            assert share_policy or same(untouched, other.maddpg_agent[0].actor.state_dict())
        for name in names:
            saved = getattr(one.maddpg_agent[agent], name).state_dict()
            getattr(other.maddpg_agent[agent], name).load_state_dict(saved)
    for team in (one, other):
        team.update(samples(2.0), 1)
    for name in ("actor", "critic"):
        assert same(*(getattr(x.maddpg_agent[1], name).state_dict() for x in (one, other)))
    assert other.maddpg_agent[1].critic_optimizer.state_dict()["state"]["steps"] == 2
    with pytest.raises(InputError, match="names and shapes that state_dict gives"):
        other.maddpg_agent[0].actor.load_state_dict(other.maddpg_agent[0].critic.state_dict())
    with pytest.raises(InputError, match="what an optimiser's state_dict gave"):
        other.maddpg_agent[0].actor_optimizer.load_state_dict(untouched)

import json
import shutil
from contextlib import ExitStack

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.algorithms.rollouts import entropy_of, prepared_minibatch
from tests.helpers import ROOT, Eager, curves, differences, put_weights, stored, train
from tests.probes import Choice, Endless, Spaces, Walk, recall
from tfddpg import InputError
from tfddpg.agents.learner import Minibatch
from tfddpg.algorithms.ppo.losses import Old, Steps
from tfddpg.ops.schedules import restrained
from tfddpg.run.plan import make_plan
from tfddpg.runtime.backend import tf

SMALL = {"net_arch": [8], "n_steps": 12, "batch_size": 12, "n_epochs": 1}
MIXED = spaces.Dict(
    arm=spaces.Box(np.float32([0, -np.inf]), np.float32([10, np.inf])),
    gear=spaces.Discrete(3, start=-1),
    more=spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([2, 4], start=[5, 0])]),
)


def ppo(env=Walk, **settings):
    return Eager("ppo", env, {"preset": "none"} | SMALL | settings)


@pytest.mark.parametrize("case", ["box", "choices", "sde", "squashed"])
def test_losses_gradients_and_new_weights_equal_stable_baselines3s(case):
    peer = json.loads((ROOT / "tests" / "stored" / f"parity-ppo-{case}.json").read_text())
    action = spaces.MultiDiscrete([2, 3]) if case == "choices" else spaces.Box(-1, 1, (2,))
    run = ppo(
        lambda: Spaces(spaces.Box(-9, 9, (3,)), action), **peer["settings"], **peer["options"]
    )
    put_weights(run.agent, peer["before"])
    given = {name: tf.constant([value]) for name, value in peer["batch"].items()}
    taken = tf.atanh(given["actions"]) if case == "squashed" else given["actions"]
    steps = Steps(
        {"vector": given["observations"], "legal": tf.ones([1, 24, 5], tf.bool)},
        {"picks" if case == "choices" else "values": taken},
        tf.zeros([1, 24], tf.bool),
    )
    old = Old(given["old_log_prob"], given["old_values"], given["advantages"])
    update = run.agent.learner.update(Minibatch((steps, old), tf.ones([1, 24], tf.bool), 0))
    metrics = np.array(list(update.metrics.values()))

    assert 0.2 < peer["losses"][-1] < 0.9  # some ratios are clipped, and some are not
    assert_allclose(metrics * [1, 1, -1, 1, 1], peer["losses"], atol=1e-4)
    after = run.arrays()
    assert len(peer["gradients"]) == 12 + (case != "choices")
    for name, gradient in peer["gradients"].items():
        assert_allclose(after[f"optimiser/adam/mean/{name}"] / 0.1, gradient, atol=1e-4)
        part = "policy" if name.startswith("actor") else "weights"
        assert_allclose(after[f"{part}/{name}"], peer["after"][name], atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"log_std_init": 2, "normalize_observations": True},
        {"use_sde": True, "recurrent": True, "gru_size": 4, "sequence_length": 3, "num_envs": 2},
    ],
)
def test_before_the_first_step_every_ratio_is_1_though_actions_were_clipped(settings):
    run = ppo(lambda: Spaces(action=MIXED), batch_size=24, learning_rate=0.05, **settings)
    for _ in range(3):  # episodes of 4 steps cross the sequences of 3
        assert run.learn()["policy/approx_kl"] < 1e-9
    drawn = run.rollout().record["values"].numpy()[:, 0]
    received = np.array([action["arm"] for action in run.envs[0].actions[-12:]])
    assert (np.abs(drawn[:, 0]) > 1).any()
    assert_allclose(received[:, 0], np.clip(5 + 5 * drawn[:, 0], 0, 10), atol=1e-5)
    assert_allclose(received[:, 1], drawn[:, 1])  # without bounds there is nothing to scale to


def test_the_networks_see_in_learning_what_the_gru_saw_in_acting():
    run = ppo(recurrent=True, gru_size=4, n_steps=10, sequence_length=5, learning_rate=1e-12)
    whole = ppo(recurrent=True, gru_size=4, n_steps=30, sequence_length=30, batch_size=30)
    parts = [prepared_minibatch(run).data for _ in range(3)]
    steps, targets = prepared_minibatch(whole).data
    assert steps.first.numpy()[1:].any()
    for name in ("log_p", "value"):
        in_parts = np.concatenate([getattr(t, name).numpy().T.ravel() for _, t in parts])
        assert_allclose(in_parts, getattr(targets, name)[:, 0], atol=1e-5)


def test_sampled_actions_lie_in_a_mixed_space_and_follow_the_probabilities_that_are_learnt_from():
    run = ppo(lambda: Spaces(action=MIXED), n_steps=1500, batch_size=64)
    put_weights(run.agent, {"actor/output/bias": np.linspace(-1, 1.5, 15) ** 2})
    steps, targets = prepared_minibatch(run).data
    actions = run.envs[0].actions
    assert all(MIXED.contains(action) for action in actions)
    assert {action["gear"] for action in actions} == {-1, 0, 1}
    assert {action["more"][1][0] for action in actions} == {5, 6}
    entropy = entropy_of(run, steps)
    assert -np.mean(targets.log_p) == pytest.approx(np.mean(entropy), abs=0.1)


def test_a_rollout_of_65_in_minibatches_of_64_stays_finite_and_uses_the_last_step():
    run = ppo(n_steps=65, batch_size=64, n_epochs=2)
    metrics = run.learn()
    assert metrics["policy/updates"] == run.arrays()["optimiser/adam/steps"] == 4
    assert all(np.isfinite(array).all() for array in run.arrays().values())
    assert abs(metrics["loss/actor"]) > 1e-3  # it is 0 for a standardised minibatch


def test_updates_stop_before_the_step_that_would_go_past_the_target_kl():
    run = ppo(Choice, n_epochs=30, learning_rate=0.02, target_kl=0.003)
    updates = run.learn()["policy/updates"]
    assert 1 <= updates < 30 and run.arrays()["optimiser/adam/steps"] == updates
    free = ppo(Choice, n_epochs=int(updates), learning_rate=0.02)
    free.learn()
    name = "policy/actor/output/kernel"
    assert_allclose(run.arrays()[name], free.arrays()[name], atol=1e-6)


@pytest.mark.parametrize(("ceiling", "change"), [(1e-9, 2 / 3), (1e3, 1)])
def test_the_rate_falls_while_the_policy_moves_too_far_and_never_passes_its_own(ceiling, change):
    run = ppo(Choice, n_epochs=2, learning_rate=0.02, kl_ceiling=ceiling)
    rates = [run.learn()["learning_rate"] for _ in range(3)]
    assert rates == pytest.approx([0.02, 0.02 * change, 0.02 * change**2])
    assert run.arrays()["optimiser/restraint"] == pytest.approx(change**3)


def test_a_loss_that_reports_no_divergence_keeps_its_rate():
    settings = {"preset": "none", "net_arch": [8], "learning_rate": 0.02, "kl_ceiling": 1e-9}
    run = Eager("a2c", Choice, settings)
    assert [run.learn()["learning_rate"] for _ in range(2)] == pytest.approx([0.02, 0.02])


@pytest.mark.parametrize("square", [0.5, 30, 400])
def test_a_restrained_rate_settles_where_the_divergence_meets_its_ceiling(square):
    factor = tf.constant(0.02)
    for _ in range(60):
        factor = restrained(factor, square * factor**2)  # a divergence grows with a step's square
    assert factor.numpy() == pytest.approx(min(1, square**-0.5), 1e-3)


def test_schedules_scale_the_rate_the_clip_and_the_entropy():
    run = ppo(steps=48, learning_rate=0.1, lr_schedule="linear")
    assert [run.learn()["learning_rate"] for _ in range(4)] == pytest.approx(
        [0.1, 0.075, 0.05, 0.025]
    )
    halved = [[0, 0.5]]
    base = {"n_epochs": 4, "learning_rate": 0.02, "clip_range": 0.02, "clip_range_vf": 0.02}
    scheduled = ppo(
        **{name: 2 * value if name != "n_epochs" else value for name, value in base.items()},
        ent_coef=0.2,
        **dict.fromkeys(["lr_schedule", "clip_schedule", "ent_schedule"], halved),
    )
    plain = ppo(**base, ent_coef=0.1)
    assert scheduled.learn() == pytest.approx(plain.learn())
    assert scheduled.arrays()["policy/actor/log_std"] == plain.arrays()["policy/actor/log_std"]


def test_rewards_are_divided_by_the_spread_of_the_discounted_return():
    run = ppo(Endless, n_steps=10, gamma=0.5, gae_lambda=0, normalize_rewards=True)
    _, targets = prepared_minibatch(run).data  # the observation is 0, and so is each value
    assert_allclose(targets.advantage, 1 / np.std([1, 1.5, 1.75, 1.875, 1.9375]), rtol=1e-4)


@pytest.mark.graph_tab
@pytest.mark.extended
def test_a_gru_remembers_across_masks_and_dicts_and_resumes_exactly():
    settings = {"recurrent": True, "gru_size": 16, "net_arch": [16], "num_envs": 8, "n_steps": 8}
    settings |= {"batch_size": 32, "n_epochs": 4, "normalize_rewards": True, "gamma": 0.9}
    train(recall, "run", 6400, "ppo", checkpoint_every=3200, keep_checkpoints=2, **settings)
    agent, state = tfddpg.load("run"), None
    for step, cues in enumerate([[0, 1], [2, 2], [2, 2], [1, 0], [2, 2], [2, 2]]):
        seen = {"cue": cues, "action_mask": [[1, 1, 0]] * 2}
        action, state = agent.predict(seen, state, episode_start=step % 3 == 0)
        if step % 3 == 2:
            cue = np.array([0, 1] if step == 2 else [1, 0])
            assert action["pick"].tolist() == cue.tolist()
            assert_allclose(action["push"][:, 0], 10 * cue, atol=1.5)
    again = shutil.copytree("run", "again")
    shutil.rmtree("again/ppo-6400")
    train(recall, again, 6400, "ppo", **settings)
    assert differences("run", again) == []


def test_images_beside_a_vector_train_separate_encoders():
    seen = spaces.Dict(eye=spaces.Box(0, 255, (12, 12), np.uint8), gear=spaces.Discrete(2))
    train(Spaces(seen), "run", 20, "ppo", features_dim=8, share_encoder=False, n_steps=10)
    for network in ("actor", "critic"):
        assert stored("run")[f"optimiser/adam/mean/{network}/encoder/image.eye/conv0/kernel"].any()
    assert curves("run")["policy/updates"] == [(20, 4)]


@pytest.mark.parametrize(
    ("action", "settings", "message"),
    [
        (None, {"squash_output": True}, "and use_sde=true"),
        (MIXED, {"squash_output": True, "use_sde": True}, "needs finite ones"),
        (spaces.Discrete(2), {"use_sde": True}, "Leave use_sde off"),
        (None, {"batch_size": 1}, "normalize_advantage=false"),
        (None, {"recurrent": True, "sequence_length": 7}, "must divide n_steps=1024"),
        (None, {"lr_schedule": [[5, 1], [2, 0]]}, "steps rise"),
        (None, {"n_steps": 2**20, "num_envs": 2**20, "eval_every": 0}, "is limited to"),
        (None, {"policy": "CnnPolicy"}, "Use MlpPolicy"),
    ],
)
def test_what_does_not_fit_says_what_would(action, settings, message):
    with pytest.raises(InputError, match=message):
        tfddpg.train("ppo", Spaces(action=action), config=settings)


def plan(env, folder="run", **settings):
    with ExitStack() as stack:
        return make_plan("ppo", env, None, settings, {}, folder, stack).config


def test_one_ready_made_environment_plays_a_presets_whole_rollout():
    config = plan(gym.make("BlindCartPole-v0"))
    assert (config.num_envs, config.n_steps) == (1, 32 * 64)
    assert plan(gym.make("TFCartPole-v0"), preset="fast").num_envs == 256


def test_surprises_get_a_notice(capsys):
    plan(Walk, recurrent=True, n_steps=101, batch_size=128, sde_sample_freq=4)
    said = capsys.readouterr().err
    assert "only 1 steps" in said and "sde_sample_freq has" in said
    old = str(ROOT / "tests" / "stored" / "ppo-format1")
    assert plan(Walk, init_from=old, preset="sb3").scale_actions
    assert not capsys.readouterr().err
    plan(Walk, init_from=old, scale_actions=False)
    assert "learnt with scale_actions=True" in capsys.readouterr().err

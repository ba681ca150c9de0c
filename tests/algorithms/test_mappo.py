"""MAPPO, and what each field of `MAPPOBaseConfig` does."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.algorithms.rollouts import prepared_minibatch
from tests.helpers import ENVIRONMENT, ROOT, Eager, curves, inputs_for, put_weights, train
from tests.probes import Spaces, Walk, recall
from tests.team_probes import Guarded, Shifts, Side
from tfddpg import InputError, MAPPOBaseConfig, MAPPOConfig
from tfddpg.run.settings import explicit_settings
from tfddpg.runtime.backend import tf

REQUIRED = {"algorithm_name": "mappo", "seed": 0, "num_env_steps": 8}
SMALL = {"episode_length": 4, "hidden_size": 6, "ppo_epoch": 1}


def config(**fields):
    return MAPPOBaseConfig(**REQUIRED | SMALL | fields)


def run_of(env=Shifts, **fields):
    return Eager("mappo", env, config(**fields))


def shapes(**fields):
    return {name: array.shape for name, array in run_of(**fields).arrays().items()}


def prepared(env=Shifts, **fields):
    """The first rollout's sequences and facts, by critics that always say 10."""
    run = run_of(env, **fields)
    heads = {n.partition("/")[2]: a for n, a in run.arrays().items() if "critic/head" in n}
    put_weights(run.agent, {n: np.full(a.shape, 10.0 * ("bias" in n)) for n, a in heads.items()})
    learner, facts = run.agent.learner, {}
    add = learner._add_advantages
    learner._add_advantages = lambda *given: facts.update(add(*given)) or facts
    run.minibatch = prepared_minibatch(run)
    return run, run.minibatch.data, facts


def updated(run, minibatch=None):
    """The metrics of an update on what was prepared."""
    return run.agent.learner.update(minibatch or run.minibatch).metrics


def test_the_defaults_are_commonpowers():
    true = "cuda_deterministic use_centralized_V use_ReLU use_valuenorm use_orthogonal "
    true += "use_clipped_value_loss use_max_grad_norm use_gae use_huber_loss"
    false = "cuda share_policy use_popart use_feature_normalization use_naive_recurrent_policy "
    false += "use_recurrent_policy use_proper_time_limits use_value_active_masks "
    false += "use_policy_active_masks use_linear_lr_decay use_eval"
    numbers = """n_training_threads=1 n_rollout_threads=1 n_eval_rollout_threads=1 episode_length=24
        hidden_size=64 layer_N=1 gain=0.01 recurrent_N=1 data_chunk_length=10 lr=0.0005
        critic_lr=0.0005 opti_eps=1e-05 weight_decay=0 ppo_epoch=15 clip_param=0.2 num_mini_batch=1
        entropy_coef=0.01 value_loss_coef=1 max_grad_norm=10 gamma=0.99 gae_lambda=0.95
        stacked_frames=1 huber_delta=10 log_interval=1 eval_interval=25 eval_episodes=32 ifi=0.1
        penalty_factor=0 log_std_init=0"""
    expected = {name: float(x) for name, x in (pair.split("=") for pair in numbers.split())}
    expected |= dict.fromkeys(true.split(), True) | dict.fromkeys(false.split(), False)
    assert dict(MAPPOBaseConfig(**REQUIRED)) == expected | REQUIRED


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"use_popart": True, "use_valuenorm": True}, "exclude each other"),
        ({"hiden_size": 3}, "Did you mean hidden_size"),
        ({"gamma": 2}, "less than or equal to 1"),
        ({"algorithm_name": "happo"}, "'mappo', 'rmappo' or 'ippo'"),
        ({"num_mini_batch": 5}, "a rollout has 4"),
    ],
)
def test_bad_fields_are_refused(fields, said):
    with pytest.raises(InputError, match=said):
        config(**fields).to_settings()


def test_later_layers_win_in_either_spelling_and_decide_what_is_derived():
    layers = [config(lr=0.1, use_popart=True), {"num_envs": 8, "learning_rate": 0.2, "n_epochs": 7}]
    layers += [{"algorithm_name": "ippo", "lr": 0.3, "eval_every": 50, "share_policy": "alike"}]
    read = MAPPOConfig(**explicit_settings("mappo", layers, steps=99))
    assert (read.batch_size, read.log_every, read.steps, read.learning_rate) == (32, 32, 99, 0.3)
    assert (read.n_epochs, read.eval_episodes, read.net_arch, read.value_norm) == (
        7,
        32,
        (6, 6),
        "popart",
    )
    assert MAPPOBaseConfig(**layers[0].model_dump()).use_popart


def test_a_missing_field_is_named_and_a_dict_with_algorithm_name_is_the_ported_config(capsys):
    with pytest.raises(InputError, match="MAPPOBaseConfig needs num_env_steps"):
        MAPPOBaseConfig(algorithm_name="mappo", seed=0)
    given = {"algorithm_name": "ippo", "lr": 0.1, "steps": 7, "use_gae": False, "gae_lambda": 0.5}
    read = MAPPOConfig(**explicit_settings("mappo", given))
    assert (read.central_critic, read.learning_rate, read.steps, read.n_steps) == (
        False,
        0.1,
        7,
        24,
    )
    assert "gae_lambda has no effect here: use_gae is false" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fields", "b"),
    [
        ({"use_proper_time_limits": True}, [-4 - 0.25 * 5, -4 - 0.25 * 4, -4]),
        ({}, [-4 - 0.25 * 6.25, -4 - 0.25 * 9, -9]),
        ({"use_gae": False}, [1.75 - 10, 1.5 - 10, 1 - 10]),
    ],
)
def test_gamma_gae_lambda_use_gae_and_use_proper_time_limits_give_these_advantages(fields, b):
    """A step that goes on has an error of 1 + 0.5 * 10 - 10 = -4, and a true end of 1 - 10."""
    _, _, facts = prepared(gamma=0.5, **{"gae_lambda": 0.5} | fields)
    advantage, decay = (
        facts["advantage"][:, 0].numpy().T,
        0.25 if fields.get("use_gae", True) else 0.5,
    )
    assert_allclose(advantage[0, :2], [-4 - decay * 9, -9])
    assert_allclose(advantage[1, :3], b)
    assert_allclose(advantage[2, 1:], [-4 - decay * (4 + decay * 9), -4 - decay * 9, -9])


def test_penalty_factor_takes_the_squared_correction_off_the_reward(capsys):
    _, rollout, facts = prepared(Guarded, penalty_factor=3.0, episode_length=8)
    push = rollout.record["group0/values"].numpy()[0, :, 0, 0].clip(-1, 1)
    returns = (facts["value"] + facts["advantage"]).numpy()[:, 0]
    assert (push > 0).any() and not returns[:, 1].any()
    assert_allclose(returns[:, 0], push - 3 * push.clip(0) ** 2, atol=1e-5)
    train("TFSpread-v0", "run", 30, "mappo", penalty_factor=1.0, num_envs=1)
    assert "no info held corrected_action" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["use_valuenorm", "use_popart", None])
def test_use_valuenorm_and_use_popart_standardise_targets_and_popart_keeps_the_values(kind):
    fields = {"use_valuenorm": False, "gamma": 0.5, "use_gae": False} | (
        {kind: True} if kind else {}
    )
    run, rollout, _ = prepared(**fields)
    returns = np.array([1.75, 1.5, 1])  # of b
    mean, spread = (returns.mean(), returns.std()) if kind else (0, 1)
    assert_allclose(rollout.record["group0/target"][0, :3, 1], (returns - mean) / spread, atol=1e-5)
    value = run.agent.learner.values(inputs_for(run.agent.policy, 0)).numpy()[0, 1]
    assert value == pytest.approx(10 * spread + mean if kind == "use_valuenorm" else 10, abs=1e-4)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, 0.5 * (1.5**2 + 3 * 3**2) / 4),
        ({"use_clipped_value_loss": False}, 0.5 * 1.5**2),
        ({"clip_param": 1.2}, 0.5 * (1.5**2 + 3 * 2**2) / 4),
        ({"use_clipped_value_loss": False, "huber_delta": 1.0}, 1.5 - 0.5),
        (
            {"use_clipped_value_loss": False, "huber_delta": 1.0, "use_huber_loss": False},
            0.5 * 1.5**2,
        ),
    ],
)
def test_the_value_loss_is_clipped_and_bent_as_its_fields_say(fields, expected):
    """Values of 10 aim for 11.5. Three in four were 8.3 when the rollout was played."""
    run, rollout, _ = prepared(use_valuenorm=False, **fields)
    ones = tf.ones_like(rollout.record["group0/old"])
    rollout.record["group0/target"] = 11.5 * ones
    rollout.record["group0/old"] = ones * [[10.0], [8.3], [8.3], [8.3]]
    assert float(updated(run)["loss/critic"]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("clip", [0.2, 0.5])
def test_clip_param_bounds_the_ratio(clip):
    run, rollout, _ = prepared(clip_param=clip)
    rollout.record["group0/log_p"] -= np.log(np.float32(3))
    rollout.record["group0/advantage"] = tf.ones_like(rollout.record["group0/log_p"])
    assert float(updated(run)["loss/actor"]) == pytest.approx(-1 - clip)


@pytest.mark.parametrize(
    ("field", "key", "tag"),
    [("policy", "advantage", "loss/actor"), ("value", "target", "loss/critic")],
)
def test_the_active_masks_leave_absent_agents_out(field, key, tag):
    for masked in (False, True):
        run, rollout, _ = prepared(**{f"use_{field}_active_masks": masked})
        rollout.record[f"group0/{key}"] += 1e3 * tf.cast(
            ~rollout.observation["group0/acting"], tf.float32
        )
        assert (abs(float(updated(run)[tag])) > 200) != masked


@cache
def first_step(**fields):
    """The state before one update, and after it."""
    run = run_of(**fields)
    before = run.arrays()
    run.learn()
    return before, run.arrays()


ACTOR, CRITIC = "group0/actor/head/0/output/kernel", "group0/critic/head/0/output/kernel"


def gradient(name, **fields):
    return 10 * first_step(**fields)[1][f"optimiser/{name.split('/')[1]}_adam/group0/mean/{name}"]


def test_lr_critic_lr_and_opti_eps_set_adams_first_step():
    fields = {"lr": 0.1, "critic_lr": 0.02, "opti_eps": 0.5}
    before, after = first_step(**fields)
    for part, name, rate in (("policy", ACTOR, 0.1), ("weights", CRITIC, 0.02)):
        slope = gradient(name, **fields)
        moved = before[f"{part}/{name}"] - after[f"{part}/{name}"]
        assert slope.any() and moved == pytest.approx(
            rate * slope / (np.abs(slope) + 0.5), abs=1e-6
        )


def test_weight_decay_entropy_coef_and_value_loss_coef_enter_the_gradient():
    free = partial(gradient, use_max_grad_norm=False)
    decay = free(CRITIC, weight_decay=0.5) - free(CRITIC)
    assert_allclose(decay, 0.5 * first_step()[0][f"weights/{CRITIC}"], atol=1e-5)
    others, log_std = {"value_loss_coef": 3.0, "entropy_coef": 0.51}, "group0/actor/head/0/log_std"
    assert_allclose(free(CRITIC, **others), 3 * free(CRITIC), rtol=1e-4)
    assert_allclose(free(log_std, **others) - free(log_std), [[-0.5]], atol=1e-5)


@pytest.mark.parametrize("used", [True, False])
def test_max_grad_norm_clips_each_network_apart(used):
    arrays = first_step(max_grad_norm=1e-3, use_max_grad_norm=used)[1]
    for network in ("actor_adam", "critic_adam"):
        for agent in "012":
            means = [
                a for n, a in arrays.items() if f"{network}/group0/mean" in n and f"/{agent}/" in n
            ]
            norm = 10 * np.sqrt(sum((mean**2).sum() for mean in means))
            assert (norm == pytest.approx(1e-3, rel=1e-3)) == used


def test_ppo_epoch_num_mini_batch_and_use_linear_lr_decay():
    run = run_of(ppo_epoch=3, num_mini_batch=2, use_linear_lr_decay=True, lr=0.1)
    assert [run.learn()["learning_rate"] for _ in range(2)] == pytest.approx([0.1, 0.05])
    assert run.arrays()["optimiser/actor_adam/group0/steps"].tolist() == [2 * 3 * 2] * 3


def test_seed_gain_use_orthogonal_and_log_std_init_set_the_first_weights():
    usual, other = run_of().arrays(), run_of(gain=0.5, log_std_init=-1.0, seed=1).arrays()
    hidden = "policy/group0/actor/0/layer1/kernel"
    assert_allclose(usual[hidden].T @ usual[hidden], 2 * np.eye(6), atol=1e-5)
    assert np.abs(run_of(use_orthogonal=False).arrays()[hidden]).max() < 6**-0.5
    lengths = [np.linalg.norm(other[name]) for name in (f"policy/{ACTOR}", f"weights/{CRITIC}")]
    assert lengths == pytest.approx([0.5, 1]) and not np.array_equal(usual[hidden], other[hidden])
    assert other["policy/group0/actor/head/2/log_std"] == -1


def test_hidden_size_layer_N_stacked_frames_share_policy_and_recurrent_N_shape_the_networks():
    found = shapes(hidden_size=7, layer_N=2, stacked_frames=4, share_policy=True)
    layers = [found.get(f"policy/group0/actor/layer{i}/kernel") for i in range(4)]
    assert layers == [(4, 7), (7, 7), (7, 7), None]
    found = shapes(algorithm_name="rmappo", recurrent_N=2)
    assert found["weights/group0/critic/gru1/2/state/kernel"] == (6, 18)


@pytest.mark.parametrize(
    ("name", "flags", "critic_sees", "length"),
    [
        ("mappo", {"use_recurrent_policy": True, "use_centralized_V": False}, 6, 1),
        ("rmappo", {"use_naive_recurrent_policy": True}, 6, 3),
        ("ippo", {}, 1, 1),
        ("ippo", {"use_recurrent_policy": True}, 1, 3),
        ("ippo", {"use_naive_recurrent_policy": True}, 1, 7),
    ],
)
def test_algorithm_name_overrides_the_flags_and_data_chunk_length_cuts_the_rollout(
    name, flags, critic_sees, length, capsys
):
    run = run_of(algorithm_name=name, data_chunk_length=3, episode_length=7, **flags)
    assert run.arrays()["weights/group0/critic/0/layer0/kernel"].shape[0] == critic_sees
    rollout, valid, _ = minibatch = prepared_minibatch(run)
    assert valid.shape == (length, -(-7 // length)) and valid.numpy().sum() == 7
    metrics = updated(run, minibatch)
    critic, kl = (float(metrics[tag]) for tag in ("loss/critic", "policy/approx_kl"))
    gap = (rollout.record["group0/old"] - rollout.record["group0/target"])[valid]
    assert kl < 1e-9 and critic == pytest.approx(0.5 * np.mean(gap**2), rel=1e-4)  # as when played
    said = capsys.readouterr().err
    assert all((f"{flag} has no effect" in said) == (name != "ippo") for flag in flags)


def test_use_ReLU_and_use_feature_normalization_decide_what_scaling_an_observation_does():
    def ratio(**fields):
        policy = run_of(
            partial(Side, partial(Spaces, spaces.Box(-9, 9, (3,)))), **fields
        ).agent.policy
        inputs = {"group0/vector": np.float32([[[1, -2, 3]], [[2, -4, 6]]])}
        inputs |= dict.fromkeys(["group0/alive", "group0/acting"], np.ones((2, 1), bool))
        once, twice = policy.act(inputs, {}, 0, "greedy").actions["group0"][""].ravel()
        return twice / once

    assert (ratio(), ratio(use_feature_normalization=True)) == pytest.approx((2, 1), abs=1e-3)
    assert ratio(use_ReLU=False) != pytest.approx(2, abs=0.05)


@pytest.mark.extended
def test_the_fields_of_the_run_set_its_steps_environments_logs_and_evaluations():
    envs = []

    def make():
        envs.append(Side(Walk, Walk))
        return envs[-1]

    fields = {"num_env_steps": 48, "n_rollout_threads": 2, "log_interval": 2, "ifi": 0.5}
    fields |= {
        "use_eval": True,
        "eval_interval": 3,
        "eval_episodes": 5,
        "n_eval_rollout_threads": 3,
    }
    seen = []
    agent = tfddpg.train("mappo", make, dir="run", config=config(**fields), callback=seen.append)
    assert [progress.time_step for progress in seen] == list(range(8, 49, 8)) and len(envs) == 5
    assert [step for step, _ in curves("run")["loss/actor"]] == [16, 32, 48]
    assert [(p.time_step, len(p.evaluation.returns)) for p in seen if p.evaluation] == [
        (24, 5),
        (48, 5),
    ]
    assert agent.config.seconds_per_frame == 0.5 and config().to_settings()["eval_every"] == 0


@pytest.mark.extended
@pytest.mark.exhaustive
def test_cuda_cuda_deterministic_and_n_training_threads_reach_tensorflow():
    script = """if True:
        import tfddpg, tests.team_probes as probes
        def look(_):
            from tensorflow.python.framework import config
            print(config.get_intra_op_parallelism_threads(), config.is_op_determinism_enabled())
        config = tfddpg.MAPPOBaseConfig(
            algorithm_name="ippo", seed=0, num_env_steps=1, cuda=True, n_training_threads=3
        )
        tfddpg.train("mappo", probes.Shifts, config=[config, {"progress": False}], callback=look)
        look(None)
    """
    hidden = {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=ENVIRONMENT | hidden, capture_output=True, text=True
    )
    assert done.stdout.split() == ["3", "True", "3", "False"] and "sees no GPU" in done.stderr
    assert not config(cuda=True, cuda_deterministic=False).to_settings()["deterministic_ops"]


@pytest.mark.extended
def test_grus_remember_a_cue_across_masks_and_dicts():
    settings = {"recurrent": True, "gru_size": 16, "num_envs": 8, "n_steps": 12, "batch_size": 48}
    agent = train(
        partial(Side, recall, recall), "run", 3500, "mappo", **settings, sequence_length=6
    )
    state, mask = None, np.int8([1, 1, 0])
    for cues in ((0, 1), (2, 2), (2, 2)):
        seen = {f"player_{i}": {"cue": cue, "action_mask": mask} for i, cue in enumerate(cues)}
        actions, state = agent.predict(seen, state)
    assert [action["pick"] for action in actions.values()] == [0, 1]
    assert actions["player_0"]["push"] < 3 and actions["player_1"]["push"] > 7

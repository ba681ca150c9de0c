"""MADDPG's update, against one that is written out agent by agent."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from tests.helpers import Eager, inputs_for, put_weights
from tests.probes import Constant, Spaces
from tests.team_probes import Shifts, Side
from tfddpg.agents.learner import Batch
from tfddpg.algorithms.maddpg import losses
from tfddpg.runtime.backend import tf

SETTINGS = {"net_arch": [5], "activation": "tanh", "learning_starts": 0, "saturation_penalty": 0}
SETTINGS |= {"normalize_observations": False, "normalize_rewards": False}
AGENTS = [("group0", "0/"), ("group0", "1/"), ("group1", "")]


def prepared(env, **settings):
    """A run whose networks and targets are all unlike, and a batch of 8 steps."""
    run, rng = (
        Eager("maddpg", env, SETTINGS | {"train_freq": 8} | settings),
        np.random.default_rng(0),
    )
    start = {n.partition("/")[2]: rng.normal(0, 0.5, a.shape) for n, a in run.arrays().items()}
    put_weights(run.agent, start)
    steps = tf.nest.map_structure(lambda x: x[:, 0], run.rollout())
    reward = tf.concat(list(steps.reward.values()), 1)
    return run, Batch(
        steps.observation,
        steps.record["action"],
        reward,
        tf.fill([8], 0.9),
        steps.next_observation,
        tf.ones(8),
    )


def network(arrays, prefix):
    weights = {
        n.removeprefix(prefix): tf.constant(a) for n, a in arrays.items() if n.startswith(prefix)
    }

    def run(x):
        hidden = tf.tanh(x @ weights["layer0/kernel"] + weights["layer0/bias"])
        return hidden @ weights["output/kernel"] + weights["output/bias"]

    return weights, run


def views(inputs):
    return [*tf.unstack(inputs["group0/vector"], axis=1), inputs["group1/vector"][:, 0]]


def test_one_update_has_each_agents_own_gradient_clipped_by_its_own_norm():
    odd = partial(Spaces, spaces.Box(-1, 1, (3,)), spaces.Box(0, 9, (2,)))
    run, batch = prepared(
        partial(Side, Spaces, Spaces, odd),
        n_critics=2,
        max_grad_norm=0.3,
    )
    batch = batch._replace(reward=batch.reward * [1.0, -4.0, 9.0])
    old = run.arrays()
    run.agent.learner.update(batch, tf.constant(0, tf.int64))
    new, now, later = run.arrays(), views(batch.observation), views(batch.next_observation)

    def q(arrays, path, seen, actions):
        return network(arrays, path)[1](tf.concat([tf.ones([8, 3]), *seen, *actions], 1))[:, 0]

    def actions(part, seen):
        pairs = zip(AGENTS, seen, strict=True)
        return [tf.tanh(network(old, f"{part}/{g}/actor/{k}")[1](x)) for (g, k), x in pairs]

    def check(gradients, adam):
        scale = min(1, 0.3 / float(tf.linalg.global_norm(list(gradients.values()))))
        for name, gradient in gradients.items():
            assert_allclose(new[f"optimiser/{adam}/{name}"], 0.1 * scale * gradient, atol=1e-6)
        return scale

    scales = []
    for i, (group, k) in enumerate(AGENTS):
        paths, ahead = (
            [f"{group}/critic/q{j}/{k}" for j in range(2)],
            actions("weights/target", later),
        )
        lowest = tf.minimum(*(q(old, f"weights/target/{path}", later, ahead) for path in paths))
        target, gradients = batch.reward[:, i] + 0.9 * lowest, {}
        for path in paths:
            weights, critic = network(old, f"weights/{path}")
            with tf.GradientTape() as tape:
                tape.watch(weights)
                value = critic(tf.concat([tf.ones([8, 3]), *now, batch.action], 1))[:, 0]
                loss = tf.reduce_mean((value - target) ** 2)
            gradients |= {path + name: x for name, x in tape.gradient(loss, weights).items()}
        scales.append(check(gradients, f"critic_adam/{group}/mean"))

        weights, actor = network(old, f"policy/{group}/actor/{k}")
        with tf.GradientTape() as tape:
            tape.watch(weights)
            joint = actions("policy", now)
            joint[i] = tf.tanh(actor(now[i]))
            loss = -tf.reduce_mean(q(new, f"weights/{paths[0]}", now, joint))
        gradients = {f"{group}/actor/{k}{n}": x for n, x in tape.gradient(loss, weights).items()}
        check(gradients, f"actor_adam/{group}/mean")
        name = f"{paths[1]}output/bias"
        moved = 0.99 * old[f"weights/target/{name}"] + 0.01 * new[f"weights/{name}"]
        assert_allclose(new[f"weights/target/{name}"], moved, atol=1e-6)
    assert len(set(scales)) == 3


def test_the_dead_do_not_bootstrap_the_cut_off_do_and_the_absent_have_no_error():
    run, batch = prepared(Shifts)
    learner, count = run.agent.learner, tf.constant(0, tf.int64)
    targets = losses.td_targets(learner.targets, batch, count, run.agent.policy.spec, run.config)[
        "group0"
    ].numpy()
    assert (targets[0, 1], targets[2, 3]) == (1, 1) and abs(targets[1, 2] - 1) > 0.01
    error = learner.update_critics(batch, count).outputs["td_error"].numpy()
    assert (error[:, :4] != 0).tolist() == [[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1]]


def linear(weights, discrete=False, size=4, **settings):
    """Two agents whose networks have no hidden layer, and are zero but for these `weights`.

    The batch has observations and actions of 0, rewards of 3, and a discount of 0.5.
    """
    one = partial(Constant, discrete)
    plain = {"net_arch": [], "max_grad_norm": None, "logit_penalty": 0}
    run = Eager("maddpg", partial(Side, one, one), SETTINGS | plain | settings)
    zeros = {name.partition("/")[2]: np.zeros(x.shape) for name, x in run.arrays().items()}
    put_weights(run.agent, zeros | weights)
    seen = tf.nest.map_structure(tf.constant, inputs_for(run.agent.policy, *[0] * size))
    action = tf.zeros([size, run.agent.policy.action_size])
    return run, Batch(
        seen, action, tf.fill([size, 2], 3.0), tf.fill([size], 0.5), seen, tf.ones(size)
    )


def gradient(run, batch, network, name):
    """That of the first agent's weights in one update, from Adam's first moment."""
    run.agent.learner.update(batch, tf.constant(0, tf.int64))
    path = "critic/q0" if network == "critic" else "actor"
    return run.arrays()[f"optimiser/{network}_adam/group0/mean/group0/{path}/0/{name}"] / 0.1


@pytest.mark.parametrize(("clip", "spread"), [(10.0, 0.2), (0.1, 0.0861)])
def test_target_actions_get_gaussian_noise_that_is_clipped(clip, spread):
    """The target critic is its agent's action. Clipped at half a sigma, 0.43 sigma remains."""
    kernel = {"target/group0/critic/q0/0/output/kernel": np.eye(6)[:, 4:5]}
    run, batch = linear(kernel, size=4000, target_policy_noise=0.2, target_noise_clip=clip)
    learner, count = run.agent.learner, tf.constant(0, tf.int64)
    y = losses.td_targets(learner.targets, batch, count, run.agent.policy.spec, run.config)
    noise = (y["group0"].numpy()[0] - 3) / 0.5
    assert (noise.mean(), noise.std()) == pytest.approx((0, spread), rel=0.04, abs=0.006)
    assert np.abs(noise).max() <= clip + 1e-5


@pytest.mark.parametrize(("delta", "slope"), [(None, -2 * 3), (0.5, -0.5), (5.0, -3)])
def test_huber_delta_bounds_the_slope_of_an_error_of_3(delta, slope):
    assert_allclose(gradient(*linear({}, huber_delta=delta), "critic", "output/bias"), slope, 1e-5)


def test_weight_decay_adds_each_weight_to_its_gradient():
    run, batch = linear({"group0/critic/q0/0/output/bias": [1.0]}, critic_weight_decay=0.25)
    assert_allclose(gradient(run, batch, "critic", "output/bias"), 2 * (1 - 3) + 0.25, rtol=1e-5)


def test_with_policy_delay_actors_and_targets_move_at_every_third_update():
    (run, batch), steps, targets = linear({}, policy_delay=3), [], set()
    for count in range(6):
        run.agent.learner.update(batch, tf.constant(count, tf.int64))
        targets.add(run.arrays()["weights/target/group0/critic/q0/0/output/bias"].item())
        steps.append((run.arrays()["optimiser/actor_adam/group0/steps"][0], len(targets) - 1))
    assert steps == [(n, n) for n in (0, 0, 1, 1, 1, 2)]


def test_noise_sigma_is_the_spread_of_exploring_actions():
    run, batch = linear({}, size=2000, noise_sigma=0.25)
    tick = tf.constant(0, tf.int64)
    action = run.agent.policy.act(batch.observation, {}, tick, "train").record["action"].numpy()
    assert action.std(axis=0) == pytest.approx([0.25, 0.25], rel=0.05)
    assert abs(np.corrcoef(action.T)[0, 1]) < 0.06


@pytest.mark.parametrize("temperature", [1.0, 0.2])
def test_a_one_hot_has_the_slope_of_a_softmax_at_the_gumbel_temperature(temperature):
    run, batch = linear({}, True, size=1, gumbel_temperature=temperature)
    logits = tf.constant([[[0.4, 0.0]]] * 2)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        chosen = run.agent.policy.actors.choose({"group0": logits}, batch.observation)["group0"]
        first = chosen[0, 0, 0]
    p = 1 / (1 + np.exp(-0.4 / temperature))
    assert chosen[0, 0].numpy().tolist() == [1, 0]
    assert_allclose(
        tape.gradient(first, logits)[0, 0], np.array([1, -1]) * p * (1 - p) / temperature, 1e-5
    )


def test_the_logit_penalty_is_on_the_mean_square():
    run, batch = linear({"group0/actor/0/output/bias": [1.0, 3.0]}, True, logit_penalty=0.5)
    assert_allclose(gradient(run, batch, "actor", "output/bias"), [0.5 * 1, 0.5 * 3], rtol=1e-5)


def test_an_n_step_window_stops_where_one_agent_is_cut_off():
    run = Eager(
        "maddpg",
        Shifts,
        SETTINGS | {"train_freq": 4, "n_steps": 3, "batch_size": 2, "gradient_steps": 1},
    )
    run.learn()
    windows = run.agent.replay.gather(tf.range(4, dtype=tf.int64))
    assert windows["length"].numpy().tolist() == [3, 2, 1, 1]
    assert windows["next_inputs/group0/alive"].numpy()[:3, 1].all()


def test_an_actor_climbs_the_values_of_its_options_and_not_the_slope_at_one():
    run, batch = prepared(partial(Shifts, True), share_policy=True)
    critics, rng = run.agent.learner.networks.critic, np.random.default_rng(0)
    seen, taken = critics.encoders(batch.observation), tf.one_hot(rng.integers(2, size=(3, 8)), 2)
    with tf.GradientTape() as tape:
        tape.watch(taken)
        values = critics.policy_values(seen, {"group0": taken})["group0"]
    gradient = tape.gradient(values, taken)
    for agent, option in np.ndindex(3, 2):
        other = taken.numpy()
        other[agent] = np.eye(2)[option]
        expected = critics(seen, {"group0": tf.constant(other)})["group0"][0, agent]
        assert_allclose(gradient[agent, :, option], expected, atol=1e-5)

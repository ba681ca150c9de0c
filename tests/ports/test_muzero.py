"""The ported MuZero classes."""

import shutil
from itertools import product

import gymnasium as gym
import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import differences
from tfddpg import (
    MCTS,
    Dynamics_Model,
    Env_Wrapper,
    InputError,
    MuZero_Agent,
    Prediction_Model,
    Representation_Model,
    naive_search,
)
from tfddpg.runtime.backend import tf

OBS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


def models(seed=0):
    keras.utils.set_random_seed(seed)
    return Representation_Model(4, 6), Dynamics_Model(6, 2), Prediction_Model(6, 2)


def test_the_ported_methods_have_their_shapes_and_agree_with_the_models():
    representation, dynamics, prediction = own = models()
    agent = MuZero_Agent(7, 2, *own)
    assert [len(model.trainable_variables) // 2 - 1 for model in own] == [4, 4, 3]
    with tf.GradientTape() as tape:
        state, p, v = agent.inital_step(OBS)
        after, later_p, later_v, reward = agent.rollout_step(state, [1, 0, 1])
        loss = later_v + reward
    assert all(x is not None for x in tape.gradient(loss, agent.trainable_variables))
    assert [x.shape for x in (state, p, v, later_p)] == [(3, 6), (3, 2), (3,), (3, 2)]
    assert_array_equal(agent.initial_step(OBS)[0], representation(OBS))
    assert_array_equal(after, dynamics(np.c_[state, [0.5, 0, 0.5]])[0])

    assert len({tuple(agent.mcts_inference(OBS[:1])[1]) for _ in range(20)}) > 1
    agent.temperature = 0
    action, shares, value = agent.mcts_inference(OBS[:1])
    visits, root_value = MCTS(2, dynamics, prediction, None).run(7, state[:1])
    assert visits.sum() == 7 and action == visits.argmax() and value.shape == (1,)
    assert_allclose([*shares, *value], [*visits / 7, *root_value], rtol=1e-5)
    assert agent.bound_state([[3, 3], [1, 5]]).numpy().tolist() == [[0, 0], [0, 1]]


def test_naive_search_picks_the_best_of_all_sequences():
    agent, obs = MuZero_Agent(1, 2, *models()), np.random.default_rng(1).normal(size=(20, 4))
    root, _, predicted = agent.inital_step(obs)
    scores = []
    for sequence in product(range(2), repeat=3):
        state, total = root, 0
        for depth, action in enumerate(sequence):
            state, _, value, reward = agent.rollout_step(state, [action] * 20)
            total += 0.9**depth * reward
        scores.append(total + 0.9**3 * value)
    actions, values = naive_search(agent, obs, 2, 0.9)
    assert_array_equal(actions, np.argmax(scores, axis=0) // 4)
    assert_allclose(values, predicted)
    assert naive_search(agent, root[:1], 2, 0.9)[0] == actions[0]


def test_the_wrapper_stacks_the_history_oldest_first_with_zeros_before():
    env, plain = Env_Wrapper(gym.make("CartPole-v1"), 3), gym.make("CartPole-v1")
    seen = [np.zeros(4), plain.reset(seed=0)[0], plain.step(1)[0]]
    assert env.reset(seed=0)[0].shape == (1, 12) and env.action_space.n == 2
    assert_array_equal(env.step(1)[0], np.concatenate(seen)[None])
    assert not env.reset()[0][0, :8].any()


def drive(agent, until):
    for step in range(agent.time_step, until + 1):
        obs, later = np.sin(step * OBS[:1]), np.sin((step + 1) * OBS[:1])
        action, _, _ = agent.mcts_inference(obs)
        agent.perceive(obs, action, action * obs[0, 0], later, step % 10 == 0, step % 10 == 5)


@pytest.mark.extended
def test_an_own_loop_trains_the_users_models_and_resumes_bit_for_bit():
    options = {"learning_starts": 8, "batch_size": 4, "unroll_steps": 2, "buffer_size": 99}
    own, fresh = models(), models(seed=1)
    before = [model.get_weights()[0] for model in own]
    whole = MuZero_Agent(3, 2, *own, dir="whole", checkpoint_every=12, **options)
    whole.temperature = 0.5
    drive(whole, 24)
    assert all(
        (model.get_weights()[0] != old).any() for model, old in zip(own, before, strict=True)
    )
    shutil.copytree("whole", "part", ignore=shutil.ignore_patterns("*-24"))
    part = MuZero_Agent(3, 2, *fresh, dir="part")
    assert (part.time_step, part.temperature) == (13, 0.5)
    drive(part, 24)
    assert differences("whole", "part") == []
    assert_array_equal(fresh[1].get_weights()[0], own[1].get_weights()[0])

    with pytest.raises(InputError, match="representation is your own code"):
        tfddpg.load("part")
    named = dict(zip(["representation", "dynamics", "prediction"], models(2), strict=True))
    loaded = tfddpg.load("part", models=named).policy.model
    assert_allclose(loaded.represent({"vector": OBS}), part.inital_step(OBS)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("place", "model", "said"),
    [
        (
            1,
            lambda: Dynamics_Model(5, 2),
            r"dynamics model must take float32 inputs of shape \['B', 7\]",
        ),
        (2, lambda: Prediction_Model(5, 2), "prediction model must take"),
        (2, lambda: Prediction_Model(6, 3), "for 2 actions"),
        (1, lambda: keras.layers.Dense(6), r"a state of shape \[B, 6\] and a reward"),
        (2, lambda: keras.layers.Lambda(lambda x: (x[:, :2], x[:, 0])), "with a softmax"),
        (0, lambda: keras.layers.Dense(6), "Pass num_in="),
    ],
)
def test_models_that_do_not_fit_are_refused(place, model, said):
    own = list(models())
    own[place] = model()
    with pytest.raises(InputError, match=said):
        MuZero_Agent(3, 2, *own)

"""Algorithms that learn from a replay, with a memory."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import BY_HAND
from tests.helpers import Eager, differences, train
from tfddpg import InputError, testing
from tfddpg.runtime.backend import tf

SMALL = {"recurrent": True, "gru_size": 16, "sequence_length": 4}


class Cue(gym.Env):
    """A sign is shown, then two blanks, and the last action is paid for matching the sign."""

    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, discrete=False):
        self.action_space = gym.spaces.Discrete(2) if discrete else gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.time = self.np_random.choice([-1, 1]), 0
        return np.float32([self.sign]), {}

    def step(self, action):
        self.time += 1
        answer = action[0] if np.ndim(action) else 2 * action - 1
        return (
            np.float32([0]),
            float(self.sign * answer) * (self.time == 3),
            self.time == 3,
            False,
            {},
        )


@pytest.mark.parametrize(
    "algorithm",
    [
        "dqn",
        pytest.param("sac", marks=pytest.mark.extended),
        *(pytest.param(name, marks=BY_HAND) for name in ("ddpg", "td3", "tqc", "qrdqn")),
    ],
)
def test_it_recalls_what_no_observation_shows(algorithm):
    env = partial(Cue, "dqn" in algorithm)
    agent = train(env, "run", 1500, algorithm, **SMALL)
    assert tfddpg.evaluate(agent, env, episodes=20).mean_return > 0.9  # with no memory it is 0


@pytest.mark.parametrize("n_steps", [1, 3])
def test_a_batch_gives_the_memories_with_which_the_policy_acted(n_steps):
    """With no update, every stored state is what the GRU would work out now."""
    settings = SMALL | {"n_steps": n_steps, "batch_size": 64, "num_envs": 2, "train_freq": 30}
    settings |= {"gradient_steps": 0, "net_arch": [4], "preset": "none", "noise": "ou"}
    run = Eager("ddpg", partial(gym.make, "Pendulum-v1", max_episode_steps=7), settings)
    run.learn()
    batch = run.agent._batch_of(run.agent._sample(tf.constant(0, tf.int64)))
    encoder, real = run.agent.policy.network.encoder, batch.weight.numpy() > 0
    for seen in batch.observation, batch.next_observation:
        singly = encoder({name: x for name, x in seen.items() if name != "follows"}).numpy()
        follows = seen["follows"].numpy().ravel() & (np.arange(64) >= 16)
        assert follows.any() and seen["state"].numpy()[follows].any()
        blanked = seen | {"state": tf.where(follows[:, None], 0.0, seen["state"])}
        assert encoder(blanked).numpy()[real] == pytest.approx(singly[real], abs=1e-5)


@pytest.mark.extended
def test_it_resumes_exactly_and_its_exports_remember():
    train(Cue, "unbroken", 200, "ddpg", **SMALL)
    for steps in 140, 200:
        train(Cue, "broken", steps, "ddpg", **SMALL)
    assert not differences("unbroken", "broken")
    testing.check_one_score("ddpg", ["onnx"], **SMALL)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"batch_size": 30}, "does not divide"),
        ({"prioritized_replay": True}, "cannot be combined"),
        ({"share_encoder": False}, "one encoder"),
    ],
)
def test_what_cannot_hold_sequences_is_refused(settings, said):
    with pytest.raises(InputError, match=said):
        train(Cue, "run", 10, "sac", **SMALL | settings)

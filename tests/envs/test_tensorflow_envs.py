import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import curves, differences, stored, train
from tfddpg import InputError, RunError, TensorFlowEnv
from tfddpg.envs.tasks.control import CartPole, Pendulum
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled


@pytest.mark.parametrize(
    ("ours", "name"), [(Pendulum(), "Pendulum-v1"), (CartPole(), "CartPole-v1")]
)
def test_each_step_equals_gymnasiums(ours, name):
    theirs, rows = gym.make(name), []
    theirs.action_space.seed(0)
    for episode in range(10):
        theirs.reset(seed=episode)
        ended = cut = False
        while not (ended or cut):
            state, action = np.array(theirs.unwrapped.state), theirs.action_space.sample()
            action = 1.5 * action if name == "Pendulum-v1" else action  # beyond the bounds too
            observation, reward, ended, cut, _ = theirs.step(action)
            rows.append((state, action, observation, reward, ended))
    state, action, observation, reward, ended = map(np.array, zip(*rows, strict=True))
    after, paid, fell = ours.step(tf.constant(state, tf.float32), tf.constant(action), None)
    assert_allclose(ours.observe(after), observation, atol=2e-5)
    assert_allclose(paid, reward, atol=1e-4)
    assert_array_equal(fell, ended)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert gym.spec(f"TF{name[:-1]}0").max_episode_steps == theirs.spec.max_episode_steps
    starts = [(theirs.reset(seed=seed), theirs.unwrapped.state)[1] for seed in range(1000)]
    for measure in (np.min, np.max, np.std):
        expected = measure(starts, axis=0)
        assert_allclose(measure(ours.reset(Key.of(0, "a", 1000)), axis=0), expected, rtol=0.06)


def test_the_cart_falls_off_either_end():
    state = tf.constant([[2.39, 1, 0, 0], [-2.39, -1, 0, 0], [2.39, 0, 0, 0]])
    assert CartPole().step(state, tf.zeros(3, tf.int64), None)[2].numpy().tolist() == [1, 1, 0]


def test_the_gymnasium_view_passes_its_checks():
    check_env(gym.make("TFCartPole-v0").unwrapped, skip_render_check=True)


class Count(TensorFlowEnv):
    """Counts to a random goal, and pays the action. Option `count % 3` is illegal and costs 100."""

    observation_space = spaces.Dict(count=spaces.Discrete(9), luck=spaces.Box(-9, 9, (1,)))
    action_space = spaces.Discrete(3)
    max_episode_steps = 4

    def reset(self, key):
        zeros = tf.zeros([key.size], tf.int32)
        return {"count": zeros, "goal": key.integers([], 3, 6), "luck": key.normal([1])}

    def observe(self, state):
        return {"count": state["count"], "luck": state["luck"]}

    def action_masks(self, state):
        return tf.range(3) != state["count"][:, None] % 3

    def step(self, state, action, key):
        illegal = tf.cast(action, tf.int32) == state["count"] % 3
        state["count"] += 1
        state["luck"] = key.normal([1])
        done = tf.cast(state["count"], tf.int64) == state["goal"]
        reward = tf.where(illegal, -100.0, tf.cast(action, tf.float32))
        return state, reward, done, {"count": state["count"]}


def test_an_environments_numbers_do_not_depend_on_the_size_of_the_batch():
    def luck(size):
        batch = TensorBatch(Count(), size, 2, seed=0)
        scenes = [batch.reset()]
        scenes += [
            batch.step({"agent": {"": np.zeros((size, 1), int)}}).observations for _ in range(4)
        ]
        return np.array(
            [observations.views["agent"].observation["luck"].ravel() for observations in scenes]
        )

    few, many = luck(2), luck(3)
    assert_allclose(few, many[:, :2], atol=1e-6)
    assert len(set(many.ravel())) == 15


def test_an_off_policy_run_stores_whole_episodes_with_masks_and_logs_them():
    episodes, settings = [], {"num_envs": 3, "frame_stack": 2, "log_info": "count"}
    train(Count, "run", 300, "sac", lambda p: episodes.extend(p.episodes), **settings)
    replay = {
        n[7:]: a.reshape(100, 3, -1) for n, a in stored("run").items() if a.shape[:1] == (300,)
    }
    count, after = (
        replay[f"{side}/vector"][..., 10:19].argmax(-1) for side in ("inputs", "next_inputs")
    )
    first, terminated, reward = (replay[name][..., 0] for name in ("first", "terminated", "reward"))
    assert reward.min() >= 0
    assert_array_equal(after, count + 1)
    assert_array_equal(first, count == 0)
    assert_array_equal(first[1:], (terminated | (after == 4))[:-1])
    assert terminated.any() and ((after == 4) & ~terminated).any()
    older = replay["inputs/vector"][..., :9].argmax(-1)
    assert_array_equal(older, np.maximum(count - 1, 0))

    expected = []
    for env in range(3):
        pieces = np.split(
            reward[:, env], np.flatnonzero(terminated[:, env] | (after[:, env] == 4)) + 1
        )
        expected += [(piece.sum(), len(piece)) for piece in pieces[:-1]]
    assert sorted((e.reward, e.length) for e in episodes) == sorted(expected)
    logged = curves("run")
    assert logged["info_final/count"] == logged["episode_length"]


@pytest.mark.extended
def test_ppo_learns_in_one_call_per_iteration_and_resumes_exactly(monkeypatch):
    calls, call = [], Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda f, *a: (calls.append(f), call(f, *a))[1])
    settings = {"num_envs": 8, "batch_size": 40, "checkpoint_every": 1200, "gamma": 0.5}
    train(Count(), "run", 2400, "ppo", **settings)
    assert [f.function.__name__ for f in calls] == ["reset", *["iterate"] * 30]
    shutil.copytree("run", "again", ignore=shutil.ignore_patterns("ppo-2400"))
    train(Count(), "again", 2400, "ppo", eval_every=1200, eval_episodes=200, **settings)
    assert differences("run", "again") == []
    best = 2 + 2 + 1 + 2 * 2 / 3  # two goals of three allow a fourth step
    assert curves("again")["eval/mean_return"][-1][1] == pytest.approx(best, abs=0.2)


def test_ddpg_acts_in_the_graph_as_it_does_on_the_host():
    settings = {"noise": "ou", "noise_sigma": 0, "learning_starts": 10, "gradient_steps": 0}
    agent = train("TFPendulum-v0", "run", 30, warmup="uniform", **settings)
    seen, taken = stored("run")["replay/inputs/vector"], stored("run")["replay/action"]
    assert_allclose(2 * taken[10:], agent.predict(seen[10:])[0], atol=1e-6)
    assert taken[:10].std() > 0.3


@pytest.mark.extended
def test_images_are_stepped_from_the_host():
    class Screen(Count):
        observation_space = spaces.Box(0, 255, (8, 8), np.uint8)

        def observe(self, state):
            return state["count"][:, None, None] + tf.zeros([8, 8], tf.int32)

    train(Screen, "run", 20, "ppo", policy="MlpPolicy", n_steps=10)
    assert all(0 <= reward <= 8 for _, reward in curves("run")["reward"])
    assert stored("run")["optimiser/adam/steps"] > 0


def broken(**methods):
    return type("Broken", (Count,), methods)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (broken(observe=lambda _, s: s["luck"]), "with the entry 'count'"),
        (broken(step=lambda _, s, a, k: (s, 1.0, False)), r"reward .* shape \(1,\)"),
        (broken(step=lambda _, s, a, k: (s["luck"], a, a)), "a state like that of reset"),
        (broken(step=lambda _, s, a, k: (s, a, a, a, a, {})), "max_episode_steps sets"),
        (broken(step=lambda _, s, a, k: (s, a, a) if a else None), "use tf.where"),
        (broken(observe=lambda _, s: s | {"luck": tf.random.normal([1, 1])}), "from `key`"),
        (broken(action_masks=lambda _, s: tf.numpy_function(abs, [s["luck"]], tf.float32)), "XLA"),
    ],
)
def test_mistakes_are_explained_before_training(env, message):
    with pytest.raises(InputError, match=message):
        tfddpg.train("ppo", env, config={"eval_every": 0})


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (
            broken(step=lambda _, s, a, k: (s, s["luck"][:, 0] / 0, a > 9)),
            "reward should be finite",
        ),
        (broken(observe=lambda _, s: s | {"count": 9 * s["count"]}), "count should lie in"),
        (broken(action_masks=lambda _, s: tf.range(3) >= 3 * s["count"][:, None]), "no action"),
    ],
)
def test_bad_values_are_found_though_xla_drops_assertions(env, message):
    batch = TensorBatch(env(), 1, None, 0)
    batch.reset()
    with pytest.raises(RunError, match=message):
        batch.step({"agent": {"": np.ones((1, 1), int)}})

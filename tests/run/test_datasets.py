"""Logs: recording them, reading them as users keep them, and learning from them."""

import json
import shutil
import tracemalloc
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from numpy.testing import assert_allclose

import tfddpg
from tests.helpers import PROBES, Eager, differences, stored, train
from tests.probes import Doors, Spaces, Walk
from tfddpg import InputError
from tfddpg.agents.learner import Batch
from tfddpg.algorithms.sac import losses as sac_losses
from tfddpg.algorithms.td3bc.losses import actor_loss
from tfddpg.core.dataset import Dataset, LoggedEpisode
from tfddpg.data import ring
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.optimiser import Loss
from tfddpg.run.datasets import opening
from tfddpg.runtime.backend import tf

CLEAN = """\
episode,step,agent,observation[0],action[0],reward,terminated,truncated,info.cost
0,0,agent,0.1,-0.5,1.5,0,0,
0,1,agent,0.2,0.25,2,1,0,7
1,0,agent,0.3,1,3,0,0,
1,1,agent,0.4,-1,4,0,0,
1,2,agent,0.5,0,5,0,1,
"""
#: Observations, actions, rewards and the ending. A cut episode's last row only ends the one before.
EPISODES = [
    ([0.1, 0.2, 0.2], [-0.5, 0.25], [1.5, 2], True),
    ([0.3, 0.4, 0.5], [1, -1], [3, 4], False),
]
HEADER, *ROWS = CLEAN.splitlines()


def open_dataset(given, spec, needs_rewards=True, **settings):
    config = (tfddpg.DQNConfig if needs_rewards else tfddpg.BCConfig)(**settings)
    return opening.open_dataset(given, spec, config)


def read(text, encoding="utf-8", spec=spec_of(Walk())):  # noqa: B008
    Path("log.csv").write_bytes(text.encode(encoding))
    return [
        (
            *(
                x.astype(float).round(6).ravel().tolist()
                for x in (*e[0].values(), *e[1].values(), e[2])
            ),
            e[3],
        )
        for e in open_dataset("log.csv", spec).episodes()
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("0.", "0,").replace("1.", "1,"), "utf-8"),
        (CLEAN.replace("agent,0", "Kühler,0"), "cp1252"),
        ("Plant 7, March\n,,\n" + CLEAN.replace("\n", ",,\n") + ",,,\n\n", "utf-8"),
        (CLEAN.replace("2,1,0", "2,TRUE,FALSE").replace(",", ", "), "utf-8"),
        ("\n".join([HEADER.title(), ROWS[1], ROWS[4], ROWS[0], ROWS[3], ROWS[2]]), "utf-8"),
        ("\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]), "utf-8"),
        ("\n".join(line.split(",", 3)[3] for line in CLEAN.splitlines()), "utf-8"),
        (CLEAN.replace("0.3,1,", "0.3,1.0004,"), "utf-8"),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it_gives_the_same_episodes(text, encoding):
    assert read(text, encoding) == EPISODES


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.25", "", r"line 3, column action\[0\] is empty"),
        ("0.25", "25%", "holds '25%'"),
        ("0.25", "1.25", r"in line 3, action should lie in Box\(\[-1\], \[1\]"),
        ("0.4", "nan", "in line 5, observation should be finite"),
        ("0.4", "400", "observation holds 400, which is far beyond"),
        ("1.5", '"1,500"', "decimal comma or a thousands separator"),
        ("1.5", "1,5,0", "line 2 has 11 cells"),
        ("observation[0]", "observation[1]", r"lacks observation\[0\] and has observation\[1\]"),
        ("reward", "pay", "no column named reward"),
        ("info.cost", "reward", "two columns named reward"),
        ("1,2,agent", "1,1,agent", "same episode and step in lines 5 and 6"),
        ("1,2,agent", "1,2,other", "several agents"),
        ("1,1,agent", ",1,agent", "line 5, column episode is empty"),
        ("2,1,0", "2,2,0", "terminated=2 in line 3"),
        (HEADER, "", "no header"),
        (CLEAN, HEADER, "no rows"),
    ],
)
def test_a_csv_that_does_not_fit_is_refused_with_the_cause(old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("steps", [(2, 1, 0, 1, 0), (0, 0, 1, 1, 2)])
def test_without_episodes_rows_that_are_out_of_order_are_refused(steps):
    def text(steps):
        return "step,observation[0],action[0],reward\n" + "".join(f"{t},0,0,1\n" for t in steps)

    assert [len(rewards) for *_, rewards, _ in read(text((0, 1, 0, 1, 2)))] == [1, 2]
    with pytest.raises(InputError, match=f"step {steps[1]} after step {steps[0]} in line 3"):
        read(text(steps))


def test_a_missing_row_ends_an_episode_and_is_mentioned(capsys):
    assert read(CLEAN.replace("1,2,agent", "1,3,agent"))[1] == ([0.3, 0.4], [1], [3], False)
    assert "has 1 gaps" in capsys.readouterr().err


def test_without_an_environment_the_columns_give_the_spaces():
    Path("log.csv").write_text(
        "observation.b,observation.a[0],observation.a[1],action\n1,2,3,2\n1,2,3,1"
    )
    group = open_dataset("log.csv", None, needs_rewards=False).spec.solo
    assert [(n, x.shape) for n, x in group.observation.leaves.items()] == [("a", (2,)), ("b", ())]
    assert str(group.action) == "Discrete(3)"
    Path("log.csv").write_text(CLEAN.replace("0.4,-1,", "0.4,-7,"))
    assert str(open_dataset("log.csv", None).spec.solo.action) == "Box([-7], [1], (1,), float32)"


def test_memory_grows_no_faster_than_the_log_however_uneven_its_episodes():
    def peak(size):
        short = (f"{n},0,0.5,0.5,1,1" for n in range(1, size))
        long = (f"0,{t},0.5,0.5,1,0" for t in range(size))
        header = "episode,step,observation[0],action[0],reward,terminated"
        Path("log.csv").write_text("\n".join([header, *long, *short]))
        tracemalloc.start()
        try:
            assert open_dataset("log.csv", spec_of(Walk())).steps == 2 * size - 2
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) < 4.5 * peak(300)


def test_the_rows_of_a_log_are_those_that_collecting_gives():
    """With stacked frames of a picture and a one-hot, in an episode that is read in two pieces."""
    seen = spaces.Dict(pick=spaces.Discrete(3), picture=spaces.Box(0, 255, (8, 8), np.uint8))
    env = Spaces(seen, spaces.Box(0, 10, (2,)))
    rng, steps = np.random.default_rng(0), 1030
    raw = {"pick": rng.integers(3, size=steps + 1)}
    raw["picture"] = rng.integers(256, size=(steps + 1, 8, 8), dtype=np.uint8)
    action = rng.uniform(0, 10, (steps, 2)).astype(np.float32)
    episode = LoggedEpisode(raw, {"": action}, np.ones(steps), True)
    settings = {"frame_stack": 3, "dataset": "log", "net_arch": [], "preset": "none"}
    settings |= {"normalize_observations": True, "normalize_rewards": True, "gamma": 0.5}
    run = Eager("ddpg", lambda: env, settings | {"features_dim": 2})
    run.agent.use_dataset(Dataset(spec_of(env), steps, lambda: iter([episode])))

    rows, inputs = run.agent.logged.replay.read(np.arange(steps)), [None]
    for t in range(steps + 1):
        leaves = {name: x[t][None, None] for name, x in raw.items()}
        inputs.append(run.agent.policy.preprocessor(leaves, inputs[-1]))
    for name in ("vector", "image.picture"):
        expected = np.concatenate([each[name] for each in inputs[1:]])
        assert np.array_equal(rows[f"inputs/{name}"], expected[:-1])
        assert np.array_equal(rows[f"next_inputs/{name}"], expected[1:])
    assert_allclose(rows["action"], action / 5 - 1, atol=1e-6)
    assert np.flatnonzero(rows["first"]) == 0 and np.flatnonzero(rows["terminated"]) == steps - 1
    learnt = run.arrays()
    assert_allclose(learnt["policy/observation_moments/mean"], rows["inputs/vector"].mean(0), 1e-5)
    assert_allclose(learnt["weights/reward_moments/mean"], 2 - 2 / steps)


@pytest.mark.parametrize(("share", "logged"), [(0.5, 4), (0.25, 2), (1, 8), (0, 0)])
def test_a_fixed_part_of_each_batch_comes_from_the_log(share, logged):
    settings = {"dataset": "log", "dataset_share": share, "batch_size": 8, "net_arch": []}
    run = Eager("sac", Walk, settings | {"train_freq": 20})
    episode = LoggedEpisode({"": np.zeros((4, 1))}, {"": np.zeros((3, 1))}, np.full(3, 9.0), False)
    run.agent.use_dataset(Dataset(spec_of(Walk()), 3, lambda: iter([episode])))
    run.learn()
    sample = run.agent._sample(tf.constant(0, tf.int64))
    assert (sample["reward"][0].numpy() == 9).sum() == logged and sample["length"].shape == [8]


def test_a_checkpoint_finds_the_logs_chunks_among_those_written_ahead(monkeypatch):
    monkeypatch.setattr(ring, "CHUNK_BYTES", 100)
    agent = Eager("sac", Walk, {"dataset": "log", "net_arch": []}).agent
    episode = LoggedEpisode({"": np.zeros((31, 1))}, {"": np.zeros((30, 1))}, np.ones(30), False)
    agent.use_dataset(Dataset(spec_of(Walk()), 30, lambda: iter([episode])))
    needed = {f"dataset/{name}" for name in agent.parts()["dataset"].state().chunks}
    assert needed and needed <= agent.chunks().keys()


def test_sac_imitates_only_the_logs_rows_and_ever_less():
    settings = {"dataset": "log", "dataset_share": 0.25, "batch_size": 4, "net_arch": []}
    learner = Eager(
        "sac", Walk, settings | {"imitation": 0.5, "imitation_updates": 10}
    ).agent.learner
    weights = [learner.imitation(tf.constant(n, tf.int64)).numpy().tolist() for n in (0, 5, 11)]
    assert weights == [[0, 0, 0, 2], [0, 0, 0, 0.5], [0, 0, 0, 0]]

    nets, seen = learner.networks, {"vector": tf.constant([[0.1], [0.2], [0.3], [0.4]])}
    batch = Batch(seen, tf.ones((4, 1)), tf.zeros(4), tf.zeros(4), seen, tf.ones(4))
    features = nets.critic.encoder(seen)
    plain, held = (
        sac_losses.actor_loss(nets, batch, features, 0.1, tf.zeros, x).value
        for x in (None, tf.constant(weights[0]))
    )
    action, _ = sac_losses.draw(nets.actor, nets.actor.forward(nets.actor.encoder(seen)), tf.zeros)
    size = np.abs(nets.critic.q(features, action).numpy().min(axis=0)).mean()
    assert float(held - plain) == pytest.approx(0.5 * size * (1 - action.numpy()[3, 0]) ** 2, 1e-2)


def test_td3bcs_loss_is_equation_5():
    q, action = tf.constant([-2.0, 6.0]), tf.constant([[1.0, 0.0], [0.5, 0.5]])
    batch = Batch({}, tf.zeros([2, 2]), None, None, {}, tf.ones(2))
    with tf.GradientTape() as tape:
        tape.watch(q)
        loss = actor_loss(Loss(-tf.reduce_mean(q), {}, {"q": q, "action": action}), batch, alpha=2)
    assert loss.value.numpy() == -2 / 4 * 2 + (1 + 0.25 + 0.25) / 4
    assert tape.gradient(loss.value, q).numpy().tolist() == [-0.25, -0.25]  # lambda is a constant


def test_minari_opens_a_recorded_controller_and_its_episodes_replay(command, monkeypatch):
    Path("mine.py").write_text("def act(seen):\n    return [5 * seen[2]]\n")
    status, said, _ = command(
        *("record", "mine.py:act", "--env", "Pendulum-v1", "--out", "swing-v0", "--episodes", 2)
    )
    assert status == 0 and "2 episodes and 400 steps" in said
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    dataset = minari.load_dataset("swing-v0")
    assert dataset.recover_environment().spec.id == "Pendulum-v1"
    for episode in dataset:
        seen, torque = episode.observations[:-1], episode.actions[:, 0]
        assert_allclose(torque, np.clip(5 * seen[:, 2], -2, 2), rtol=1e-6)
        cost = np.arctan2(seen[:, 1], seen[:, 0]) ** 2 + 0.1 * seen[:, 2] ** 2 + 0.001 * torque**2
        assert_allclose(episode.rewards, -cost, rtol=1e-4)
        assert np.flatnonzero(episode.truncations) == 199 and not episode.terminations.any()
    assert command("record", "random", "--env", "Pendulum-v1", "--out", "swing-v0")[0] == 2


def test_noise_spreads_continuous_actions_and_replaces_choices():
    env = Spaces(action=spaces.Dict(push=spaces.Box(0, 20, (1,)), gear=spaces.Discrete(2)))
    tfddpg.record(lambda _: {"push": [10], "gear": 0}, "log", env, episodes=150, noise=0.2)
    episodes = list(open_dataset("log", None).episodes())
    push, gear = (np.concatenate([e.action[name] for e in episodes]) for name in ("push", "gear"))
    assert (push.std(), gear.mean()) == (pytest.approx(2, abs=0.2), pytest.approx(0.1, abs=0.035))


def test_a_recording_holds_what_wrappers_pay_and_reports_what_the_task_does(monkeypatch):
    monkeypatch.setitem(gym.registry, "Own-v0", gym.envs.registration.EnvSpec("Own-v0", Walk))
    plain = tfddpg.record("random", "plain", "Own-v0", episodes=2)
    clip = {"wrappers": [{"ClipReward": {"min_reward": 7, "max_reward": 7}}]}
    assert tfddpg.record("random", "clipped", "Own-v0", episodes=2, config=clip) == plain
    assert {x for e in open_dataset("clipped", None).episodes() for x in e.reward} == {7}
    logged = [e.reward.sum() for e in open_dataset("plain", None).episodes()]
    assert logged == pytest.approx(plain.returns, abs=1e-4)


def test_actions_of_other_bounds_are_not_taken_for_the_environments():
    narrow = gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), np.float32(-1), np.float32(1))
    tfddpg.record("random", "log", narrow, episodes=1)
    with pytest.raises(InputError, match=r"Box\(\[-1\], \[1\].*has.*Box\(\[-2\], \[2\]"):
        tfddpg.train("sac", "Pendulum-v1", dataset="log")
    Path("log.csv").write_text(CLEAN.replace("0.3,1,", "0.3,0.5,"))
    tfddpg.train("td3bc", dataset="log.csv", steps=1, dir="offline", config={"net_arch": [4]})
    with pytest.raises(InputError, match=r"same bounds.*Train that run with --env"):
        tfddpg.train("td3", Walk, config={"init_from": "offline"})


def test_a_log_without_the_tasks_masks_is_mentioned(capsys):
    tfddpg.record("random", "log", Doors, episodes=3)
    whole = open_dataset("log", None)
    bare = whole._replace(episodes=lambda: (e._replace(legal=None) for e in whole.episodes()))
    for log in (whole, bare):
        options = {"config": {"learning_starts": 10**6}, "overwrite": True}
        tfddpg.train("dqn", Doors, dataset=log, steps=4, dir="run", **options)
        assert ("the log has none" in capsys.readouterr().err) == (log is bare)


@pytest.fixture
def theirs(monkeypatch):
    """A dataset that Minari wrote by itself, with three episodes of one step."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("kept").absolute()))
    ends = {"terminations": [True], "truncations": [False], "infos": {}}
    buffers = [
        EpisodeBuffer(observations=np.zeros((2, 4), "f"), actions=[n % 2], rewards=[n], **ends)
        for n in range(3)
    ]
    about = dict.fromkeys(["author", "author_email", "code_permalink", "algorithm_name"], "test")
    with pytest.warns(UserWarning):
        return minari.create_dataset_from_buffers(
            "lab/poles-v0", buffers, gym.make("CartPole-v1"), **about
        )


def test_a_dataset_is_found_by_id_folder_or_object(theirs):
    for given in ("lab/poles-v0", "kept/lab/poles-v0", Path("kept/lab/poles-v0/data"), theirs):
        assert [e.reward.item() for e in open_dataset(given, None).episodes()] == [0, 1, 2]
    some = theirs.filter_episodes(lambda episode: episode.rewards[0] > 0)
    assert open_dataset(some, None).steps == 2


def test_a_dataset_that_does_not_fit_or_would_run_code_is_refused(theirs):
    with pytest.raises(InputError, match=r"has observations Box.*\(4,\).*but the environment has"):
        tfddpg.train("sac", "Pendulum-v1", dataset="lab/poles-v0")
    with pytest.raises(InputError, match="There is no log lab/other-v0"):
        tfddpg.train("bc", dataset="lab/other-v0")
    with pytest.raises(InputError, match="BC learns from a log"):
        tfddpg.train("bc", "CartPole-v1")
    Path("kept/lab/poles-v0/data/main_data.hdf5").write_bytes(b"cut short")
    with pytest.raises(InputError, match="episodes cannot be read"):
        tfddpg.train("bc", dataset="lab/poles-v0")
    file = Path("kept/lab/poles-v0/data/metadata.json")
    file.write_text(
        json.dumps({k: x for k, x in json.loads(file.read_text()).items() if k != "action_space"})
    )
    with pytest.raises(InputError, match="lacks the spaces"):
        tfddpg.train("bc", dataset="lab/poles-v0")
    assert not list(Path().glob("models_*"))


def test_bc_needs_no_environment_and_resumes_without_the_log(command):
    def balance(seen):
        return int(seen[2] + 0.5 * seen[3] > 0)

    played = tfddpg.record(balance, "log", "CartPole-v1", episodes=4, noise=0.2)
    small = "--set", "net_arch=16", "--set", "batch_size=64", "--set", "learning_rate=0.01"
    status, said, notices = command("train", "bc", "--dataset", "log", "--steps", 300, *small)
    assert status == 0 and f"The log has {sum(played.lengths):,} steps" in said
    assert "nothing is evaluated" in notices
    shutil.rmtree("log")
    run = "models_bc/log-seed0"
    assert "Done: 600 steps" in command("train", "bc", "--dir", run, "--steps", 600)[1]
    assert "--env ID" in command("eval", run)[2]
    assert tfddpg.evaluate(run, "CartPole-v1", episodes=3).mean_return > 400


@pytest.mark.extended
def test_a_runs_csv_and_its_recording_are_one_log_and_go_on_online(run):
    env = f"{PROBES}:Walk"
    tfddpg.evaluate(run, env, episodes=20, trajectories="log.csv")
    tfddpg.record(run, "log", env, episodes=20)
    policy = tfddpg.load(run)
    for name in ("log", "log.csv"):
        for episode in open_dataset(name, spec_of(Walk())).episodes():
            wanted = policy.predict(episode.observation[""][:-1])[0]
            assert_allclose(episode.action[""], wanted, atol=1e-6)
    train(
        Walk,
        "offline",
        100,
        "td3bc",
        dataset="log.csv",
        eval_every=50,
        eval_episodes=2,
        layer_norm=False,
    )
    assert Path("offline/best").is_dir()
    settings = {"dataset": "log", "init_from": "offline"}
    train(Walk, "unbroken", 200, "td3", **settings)
    for stop in (150, 200):
        train(Walk, "broken", 200, "td3", lambda p, s=stop: p.time_step < s, **settings)
        shutil.rmtree("log", ignore_errors=True)
    assert differences("unbroken", "broken") == [] and len(stored("broken")["dataset/reward"]) > 100


@pytest.mark.extended
def test_a_log_of_pictures_trains_an_encoder():
    tfddpg.record("random", "log", "PixelReach-v0", episodes=2)
    train("PixelReach-v0", "run", 10, "td3bc", dataset="log", batch_size=4, features_dim=4)
    assert stored("run")["optimiser/critic_adam/mean/encoder/image/conv0/kernel"].any()

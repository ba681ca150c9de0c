"""The loop, through `tfddpg.train`."""

import itertools
import json
import os
import signal
from contextlib import redirect_stderr, redirect_stdout

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tfddpg
from tests.helpers import curves, differences, files_of, new_settings, stored, train
from tests.probes import Constant, Endless, Faulty, Seen, Spaces, Walk
from tfddpg import DDPGConfig, InputError, RunError
from tfddpg.core.records import State
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.run.checkpoint_timer import crossed
from tfddpg.storage.run_folder import RunFolder
from tfddpg.storage.run_writer import RunWriter


def test_an_interval_fires_once_per_multiple_on_a_counter_that_jumps():
    assert [n for n in range(7, 36, 7) if crossed(10, n - 7, n)] == [14, 21, 35]
    assert not crossed(0, 0, 100)


def test_the_user_wins_over_the_task_which_wins_over_the_image_preset():
    spec = spec_of(gym.make("PixelReach-v0"))
    general = {"normalize_observations": True, "normalize_rewards": True, "weight_averaging": 0.05}
    general |= {"critic_bins": 51, "balance_action": True, "min_with_online": True, "tau": 0.02}
    general |= {"net_arch": [128, 128], "critic_net_arch": [192, 128], "batch_size": 128}
    general |= {"sensor_span": 4, "n_step_recency": 0.5, "noise_hold": 16, "warmup": "noise"}
    general |= {"gamma": 0.995, "first_gamma": 0.99}
    expected = DDPGConfig(**general).to_json()
    assert new_settings(DDPGConfig, "Mine", spec_of(Walk()), {}).to_json() == expected
    assert new_settings(DDPGConfig, "Mine", spec, {}).batch_size == 64
    config = new_settings(DDPGConfig, "PixelReach-v0", spec, {"batch_size": 7})
    assert (config.batch_size, config.steps) == (7, DDPGConfig.presets["PixelReach-v0"]["steps"])


def test_evaluating_on_the_only_environment_changes_nothing_that_is_learnt(run):
    class Only(Walk):
        alive = 0

        def __init__(self):
            Only.alive += 1
            super().__init__()

        def close(self):
            Only.alive -= 1

    settings = {"eval_every": 100, "eval_episodes": 3}
    train(Only(), "instance", 300, **settings)
    assert Only.alive == 1  # it is the caller's to close
    assert differences(run, "instance") == []
    found = curves("instance")
    ends = [step for step, _ in found["reward"]]
    expected = [min(end for end in ends if end >= due) for due in (100, 200)] + [300]
    assert [step for step, _ in found["eval/mean_return"]] == expected

    counts = []
    record = lambda _: counts.append(Only.alive)  # noqa: E731
    train(Only, "function", 20, callback=record, eval_in_place=True, **settings)
    assert (counts, Only.alive) == ([2, 2], 1)
    with pytest.raises(InputError, match="only one"):
        train(Only(), "many", 20, num_envs=2)


def test_a_separate_environment_picks_the_best_policy_also_across_a_resume():
    scores = iter([1, 5, 2, 3])

    class Judge(Seen):
        def move(self, action):
            return next(scores), True, False

    config = {**DDPGConfig.probe_preset, "eval_every": 100, "eval_episodes": 1}
    second = tfddpg.train("ddpg", Walk, steps=200, dir="run", config=config, eval_env=Judge)
    with pytest.raises(InputError, match="Pass --eval-env again"):
        tfddpg.train("ddpg", Walk, steps=400, dir="run")
    last = tfddpg.train("ddpg", Walk, steps=400, dir="run", eval_env=Judge)
    best = tfddpg.load("run", checkpoint="best")
    assert best.time_step == 200
    assert best.predict([0.1])[0] == second.predict([0.1])[0] != last.predict([0.1])[0]


def test_an_evaluation_that_never_ends_is_cut(capsys):
    class Forever(Endless):
        def move(self, action):
            return 1, False, False

    train(Forever, "run", 10, eval_every=10, eval_max_steps=7)
    assert curves("run")["eval/mean_return"] == [(10, 7)]
    assert capsys.readouterr().err.count("was cut") == 1


def test_callbacks_see_episodes_and_info_keys_are_plotted(capsys):
    seen = []

    def watch(progress):
        seen.extend(progress.episodes)
        assert progress.agent.predict([0.0])[0].shape == (1,)
        return np.bool_(progress.time_step < 20)

    agent = train(Endless, "run", 999, callback=[watch], num_envs=2, log_info=["t", "typo"])
    assert agent.time_step == tfddpg.load("run").time_step == 20
    assert seen == [(10, 5, 5)] * 2 + [(20, 5, 5)] * 2
    found = curves("run")
    assert (found["info/t"], found["info_final/t"]) == ([(10, 3), (20, 3)], [(10, 5), (20, 5)])
    assert capsys.readouterr().err.count("'typo'") == 1


def test_checkpoints_also_come_by_the_clock():
    train(Walk, "run", 40, checkpoint_every=0, checkpoint_minutes=1e-9)
    assert list(RunFolder("run").checkpoints()) == [20, 30, 40]


def test_init_from_takes_the_weights_and_their_shape_but_nothing_else(run):
    config = {"learning_starts": 999, "noise_sigma": 0, "eval_every": 0}
    agent = tfddpg.train("ddpg", Walk, steps=5, seed=9, dir="new", init_from=run, config=config)
    assert {name.split("/")[0] for name in differences(run, "new")}.isdisjoint(
        {"policy", "weights"}
    )
    replay = stored("new")
    assert replay["optimiser/updates"] == 0
    assert agent.predict(replay["replay/inputs/vector"])[0] == pytest.approx(
        replay["replay/action"]
    )
    with pytest.raises(InputError, match="same shapes"):
        tfddpg.train("ddpg", "Pendulum-v1", dir="other", init_from=run)
    with pytest.raises(InputError, match="do not fit"):
        tfddpg.train("ddpg", Walk, dir="other", init_from=run, config={"net_arch": [5]})


def test_a_resumed_run_keeps_its_settings_and_applies_a_new_learning_rate(run, capsys, monkeypatch):
    before = stored(run)
    monkeypatch.setattr(DDPGConfig, "presets", {"Walk": {"gamma": 0.5}})
    agent = tfddpg.train("ddpg", Walk, dir=run, steps=320, config={"learning_rate": 1e-6})
    assert "changing learning_rate: 0.003 -> 1e-06" in capsys.readouterr().err
    assert (agent.config.gamma, agent.config.net_arch) == (0.995, (32, 32))
    name = "latest_policy/actor/layer1/kernel"
    assert 0 < np.abs(stored(run)[name] - before[name]).max() < 1e-4
    assert json.loads((run / "config.json").read_text())["config"]["learning_rate"] == 1e-6


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Walk, {"net_arch": [8]}, r"cannot change its net_arch \(\[32, 32\] -> \[8\]\)"),
        (Walk, {"seed": 1}, "cannot change its seed"),
        (Seen, {}, "its environment is Walk, not Seen"),
        (lambda: Walk(discrete=True), {}, "pair of spaces"),
    ],
)
def test_a_folder_that_holds_another_run_is_refused_and_left_alone(run, env, settings, message):
    before = files_of(run)
    with pytest.raises(InputError, match=message):
        tfddpg.train("ddpg", env, dir=run, steps=400, config=settings)
    assert files_of(run) == before


def test_an_environment_that_ignores_its_seed_begins_a_new_episode_and_says_so_once(capsys):
    starts = itertools.count()

    class Unseeded(Endless):
        def start(self):
            return next(starts) / 100

    settings = {"num_envs": 2, "train_freq": 3}
    train(Unseeded, "run", 6, **settings)
    train(Unseeded, "run", 18, **settings)
    assert capsys.readouterr().err.count("a new episode begins") == 1
    assert stored("run")["replay/first"][::2].nonzero()[0].tolist() == [0, 3, 8]
    assert curves("run")["reward"] == [(16, 5)]


def test_bad_data_names_the_step_and_leaves_the_last_good_checkpoint():
    with pytest.raises(RunError, match=r"step 25: .*observation.*NaN.* checkpoint is .*ddpg-20"):
        train(lambda: Faulty("nan", at=25), "run", 100, checkpoint_every=20)
    assert tfddpg.load("run").time_step == 20


@pytest.mark.parametrize(("rate", "field"), [(1e30, "loss/critic"), (300, "q/mean")])
def test_divergence_names_the_step_and_leaves_the_last_good_checkpoint(rate, field):
    with pytest.raises(RunError, match=rf"step 100: learning diverged: {field}.*run/ddpg-50"):
        train(Walk, "run", 200, checkpoint_every=50, learning_rate=rate)
    assert tfddpg.load("run").time_step == 50


def test_weights_that_are_not_finite_are_never_saved(run):
    writer = RunWriter(RunFolder(run))
    with pytest.raises(RunError, match="actor/bias is not finite"):
        writer.save(None, 400, {"policy": State({"actor/bias": np.array([np.nan])})}, keep=1)
    writer.close()


@pytest.mark.parametrize(
    ("name", "error"), [("SIGINT", KeyboardInterrupt), ("SIGTERM", SystemExit)]
)
def test_a_signal_saves_at_the_next_boundary(name, error):
    handler = signal.getsignal(getattr(signal, name))
    with pytest.raises(error):
        train(lambda: Faulty(name, at=25), "run", 100)
    assert tfddpg.load("run").time_step == 30
    assert signal.getsignal(getattr(signal, name)) is handler


def test_a_setting_that_does_nothing_is_mentioned(capsys):
    train(Walk, "run", 10, noise_theta=0.5, random_shift=2, greyscale=False)
    lines = capsys.readouterr().err.splitlines()
    assert "will make no update" in lines[0]
    told = [line.split()[1] for line in lines if "no effect" in line]
    assert sorted(told) == ["noise_theta", "random_shift"]


def test_bad_input_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match=r"needs continuous actions.*Discrete\(2\)"):
        tfddpg.train("ddpg", "CartPole-v1")
    with pytest.raises(InputError, match="finite"):
        tfddpg.train("ddpg", Spaces(action=spaces.Box(-np.inf, 1, (1,))))
    assert list(tmp_path.iterdir()) == []


def test_an_environment_of_the_same_name_but_another_make_up_is_refused():
    train("Pendulum-v1", "run", 10)
    watched = gym.wrappers.RecordEpisodeStatistics(gym.make("Pendulum-v1"))
    assert train(watched, "run", 10).time_step == 10
    for env, difference in [
        (gym.make("Pendulum-v1", g=2), "g=2"),
        (gym.make("Pendulum-v1", max_episode_steps=9), "9 steps"),
        (gym.wrappers.TransformReward(gym.make("Pendulum-v1"), abs), "TransformReward"),
    ]:
        with pytest.raises(InputError, match=f"holds another run.*{difference}"):
            train(env, "run", 10)
    with pytest.raises(InputError, match="cannot lengthen the limit of 200"):
        train(watched, "longer", 10, max_episode_steps=500)


def test_a_run_that_failed_before_it_kept_anything_can_be_corrected_in_place():
    with pytest.raises(TypeError):
        train("Pendulum-v1", "run", 10, env_kwargs={"g": "heavy"})
    assert train("Pendulum-v1", "run", 10, env_kwargs={"g": 3}).time_step == 10


def test_a_last_evaluation_that_a_signal_cut_short_is_made_up_for():
    settings = {"eval_every": 100, "eval_episodes": 1}
    with pytest.raises(KeyboardInterrupt):
        train(lambda: Faulty("SIGINT", at=20), "run", 20, **settings)
    assert "eval/mean_return" not in curves("run")
    train(Faulty, "run", 20, **settings)
    assert tfddpg.load("run", "best").time_step == 20


@pytest.mark.parametrize("kind", ["plain", "with a callback", "one environment"])
def test_a_signal_within_an_evaluation_changes_no_evaluation(kind):
    def run(folder, fault=None):
        made = []

        def make():  # training makes the first, and an episode has at most 13 steps
            made.append(Faulty(fault if len(made) == 1 else None, at=2))
            return made[-1]

        def remember(progress):
            if progress.evaluation:
                progress.state.setdefault("steps", []).append(progress.time_step)
                progress.log("evaluations", len(progress.state["steps"]))

        env = Faulty(fault, at=60) if kind == "one environment" else make
        callback = remember if kind == "with a callback" else None
        settings = {"eval_every": 40, "eval_episodes": 12, "learning_starts": 10}
        train(env, folder, 120, callback=callback, **settings)

    with pytest.raises(KeyboardInterrupt):
        run("broken", "SIGINT")
    assert tfddpg.load("broken").time_step in range(40, 60)
    assert ("eval/mean_return" in curves("broken")) == (kind != "plain")
    run("broken"), run("unbroken")
    broken, unbroken = curves("broken"), curves("unbroken")
    assert len(unbroken["eval/mean_return"]) >= 3
    assert broken["eval/mean_return"] == unbroken["eval/mean_return"]
    assert broken.get("evaluations") == unbroken.get("evaluations")
    assert differences("broken", "unbroken") == []


@pytest.mark.parametrize("has_callback", [False, True])
def test_an_evaluation_that_was_cut_short_outlasts_the_next_time_limit(has_callback):
    faults, seen = iter([None, "SIGINT"]), []
    with pytest.raises(KeyboardInterrupt):
        train(lambda: Faulty(next(faults, None), 2), "run", 60, eval_every=40, eval_num_envs=1)
    if not has_callback:
        assert tfddpg.train("ddpg", Faulty, dir="run", steps=60, minutes=1e-6).time_step == 40
        assert [step for step, _ in curves("run")["eval/mean_return"]] == [40]
    tfddpg.train("ddpg", Faulty, dir="run", callback=lambda p: seen.append(bool(p.evaluation)))
    assert seen == [has_callback, True]  # the first was saved, or else is shown now


def test_of_policies_that_tie_the_latest_is_the_best():
    train(Constant, "run", 30, eval_every=10, eval_episodes=1)
    assert [step for step, _ in curves("run")["eval/mean_return"]] == [10, 20, 30]
    assert tfddpg.load("run", "best").time_step == 30


def test_changed_settings_outlive_a_crash_before_the_next_checkpoint(run):
    with pytest.raises(ZeroDivisionError):
        tfddpg.train("ddpg", Walk, dir=run, steps=999, callback=lambda _: 1 / 0)
    assert tfddpg.load(run).config.steps == 999


def test_a_closed_pipe_does_not_cost_the_last_checkpoint(monkeypatch):
    monkeypatch.setattr("tfddpg.run.progress_bar._LINE_SECONDS", 0)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, redirect_stdout(pipe), redirect_stderr(pipe):
        train(Walk, "run", 20, progress=True)
    assert tfddpg.load("run").time_step == 20


def test_networks_beyond_memory_are_refused():
    with pytest.raises(InputError, match="Lower net_arch"):
        train(Walk, "run", 10, net_arch=[256256, 256256])

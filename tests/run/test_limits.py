"""`--minutes`, and the share of a run that evaluation may take."""

import json
import shutil
import time
from pathlib import Path

import pytest

import tfddpg
from tests.conformance.suite import STORED, in_tiers, probe
from tests.envs.test_action_repeat import Count
from tests.helpers import PROBES, curves, differences, new_settings, start, train
from tests.probes import Walk
from tfddpg.algorithms.registry import config_class
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.run import signals
from tfddpg.storage.run_folder import RunFolder


class Clock:
    """A second passes in each iteration."""

    def __init__(self):
        self.now = 0

    def monotonic(self):
        return self.now

    def tick(self, _):
        self.now += 1


@pytest.mark.parametrize("algorithm", in_tiers("ddpg ppo", offline=False))
def test_a_time_limit_changes_nothing_that_is_learnt(algorithm, monkeypatch):
    monkeypatch.setattr(signals, "time", clock := Clock())
    env, config = probe(Walk, algorithm), config_class(algorithm).probe_preset | {"eval_every": 0}
    done = [
        tfddpg.train(algorithm, env, dir="timed", config=config, minutes=0.1, callback=clock.tick)
        for _ in range(2)
    ]
    assert clock.now == 12 and done[1].time_step == 2 * done[0].time_step
    assert done[1].config.steps is None
    train(env, "counted", done[1].time_step, algorithm)
    assert differences("timed", "counted") == []


def test_steps_still_end_a_run_that_has_minutes_left(command):
    short = "--set", "net_arch=4", "--eval-every", 0, "--dir", "run"
    status, output, _ = command("train", "ddpg", "--minutes", 30, "--steps", 20, *short)
    assert status == 0 and "Done: 20 steps" in output


@pytest.mark.extended
@pytest.mark.parametrize(
    "seeds", [[], pytest.param(["--seeds", "0-2"], marks=pytest.mark.exhaustive)]
)
def test_the_minutes_count_from_the_start_of_the_command(seeds):
    began = time.monotonic()
    process = start(
        "train", "ppo", "--env", f"{PROBES}:Walk", "--minutes", 0.6, "--dir", "r", *seeds
    )
    output, errors = process.communicate()
    assert process.returncode == 0 and 36 <= time.monotonic() - began < 36 + 60, errors
    assert (output + errors).count("Run it again to resume") == (3 if seeds else 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--minutes", "0"], "above 0"),
        (["--minutes", "nan"], "above 0"),
        (["--minutes", "soon"], "not a valid float"),
        (["--set", "minutes=3"], "--minutes"),
        (["--minutes", "1", "--set", "lr_schedule=linear"], "no step limit"),
        (["--minutes", "1", "--seeds", "0-2", "--jobs", "2"], "must train at once"),
    ],
)
def test_bad_limits_are_refused(arguments, message, command):
    status, _, errors = command("train", "ddpg", "--dir", "run", *arguments)
    assert status == 2 and message in errors and not Path("run").exists()


def test_with_no_step_limit_a_presets_linear_schedule_keeps_its_slope_and_ends_above_zero():
    class Falling(tfddpg.PPOConfig):
        def task_preset(self, env_name):
            return {"steps": 1000, "lr_schedule": "linear"}

    spec = spec_of(EnvSource(Walk).make({}, None))
    config = new_settings(Falling, "Walk", spec, {"steps": None})
    assert (config.steps, config.lr_schedule) == (None, ((0, 1), (950, 0.05)))


def evaluated_at(folder):
    return [step for step, _ in curves(folder)["eval/mean_return"]]


def test_evaluation_keeps_to_its_share_and_a_resume_keeps_the_count():
    """Each takes 2 x 10 steps, so one fits into every 200, and the last is kept free."""
    settings = {"eval_every": 50, "eval_share": 0.1, "eval_episodes": 2, "learning_starts": 1000}
    train(Count, "unbroken", 900, **settings)
    assert evaluated_at("unbroken") == [200, 400, 600, 900]
    train(Count, "broken", 900, callback=lambda progress: progress.time_step < 330, **settings)
    train(Count, "broken", 900, **settings)
    assert evaluated_at("broken") == [200, 400, 600, 900]


def test_the_share_is_a_tenth_unless_the_user_chose_when_to_evaluate():
    spec = spec_of(EnvSource(Walk).make({}, None))
    for explicit, share in ({}, 0.1), ({"eval_every": 10}, None):
        assert new_settings(tfddpg.DDPGConfig, "Pendulum-v1", spec, explicit).eval_budget == share


def test_a_run_from_before_these_settings_keeps_its_behaviour(command):
    run = shutil.copytree(STORED / "ddpg-format1", "run")
    assert "eval_share" not in RunFolder(run).newest().manifest.config
    tfddpg.train("ddpg", probe(Walk, "ddpg"), steps=160, dir=run)
    config = json.loads(command("inspect", run, "--json")[1])["config"]
    names = "eval_share", "action_repeat", "wrappers", "max_image_side", "lr_schedule"
    assert [config[name] for name in names] == [None, 1, [], None, "constant"]

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from optuna.trial import TrialState

from tests.helpers import PROBES, differences, start, wait_for
from tfddpg import InputError
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.experiments.job import Job, work
from tfddpg.experiments.jobs import Slot, share_out
from tfddpg.experiments.search_spaces import Space
from tfddpg.experiments.seeds import read_seeds
from tfddpg.experiments.study import open_study
from tfddpg.storage import lock
from tfddpg.storage.run_folder import JOURNAL, RunFolder

CHOICE = f"{PROBES}:Choice"
SMALL = {"n_steps": 64, "num_envs": 2, "batch_size": 32, "net_arch": [8], "progress": False}
HOLD = """
import pathlib, sys
from tfddpg.storage.lock import Lock
Lock(pathlib.Path(sys.argv[1]))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _small_config(_in_an_empty_folder):
    Path("small.json").write_text(json.dumps(SMALL))


def reached(run):
    return max(RunFolder(run).checkpoints(), default=0)


def test_seeds_are_read_as_ranges_and_lists():
    assert read_seeds("0-2,7, 1") == [0, 1, 2, 7]
    for text in ("", "3-1", "-1", "a", "0-99999999999", "1,,2"):
        with pytest.raises(InputError, match="as in 0-4"):
            read_seeds(text)


def test_jobs_get_equal_cores_and_a_gpu_each():
    assert share_out(2, [0, 1, 4, 5, 6], ["a", "b"]) == [Slot([0, 1], "a"), Slot([4, 5], "b")]
    assert share_out(3, [0, 1], []) == [Slot([0]), Slot([1]), Slot([0])]


@pytest.mark.extended
def test_seeds_train_side_by_side_stop_together_and_each_resumes():
    common = ["train", "ppo", "--env", CHOICE, "--config", "small.json", "--eval-every", 0]
    common += ["--checkpoint-every", 128, "--set", "threads=1"]
    several = [*common, "--seeds", "3-4", "--jobs", 2, "--dir", "runs", "--steps"]
    process = start(*several, "1e7")
    wait_for(process, lambda: reached("runs/seed3") and reached("runs/seed4"))
    process.send_signal(signal.SIGINT)
    assert "".join(process.communicate()).count("] tfddpg: saving after") == 2
    assert process.returncode == 130
    steps = max(reached("runs/seed3"), reached("runs/seed4")) + 256
    others = start(*several, steps), start(*common, "--seed", 4, "--dir", "alone", "--steps", steps)
    assert [each.communicate() and each.returncode for each in others] == [0, 0]
    assert differences("runs/seed4", "alone") == [] != differences("runs/seed3", "alone")


@pytest.mark.parametrize(
    ("learner", "algorithm"),
    [(None, name) for name in ALGORITHMS] + [("sac", "selfplay"), ("mappo", "selfplay")],
)
def test_every_usual_space_is_valid_and_starts_from_the_defaults(learner, algorithm):
    config = config_class(algorithm).layered({"learner": learner} if learner else {})
    space = Space(config.usual_search_space(), config)
    first = space.settings(space.params(config.to_json()))
    assert len(first) >= 2 and all(getattr(config, name) == x for name, x in first.items())


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_killed_study_goes_on_and_its_winner_is_a_config(command, monkeypatch):
    Path("space.yaml").write_text("learning_rate: [1.0e-9, 0.02]")
    tune = f"tune ppo --env {CHOICE} --config small.json --space space.yaml --steps 1280"
    tune += " --trials 4 --fresh-seeds 1 --dir study --set checkpoint_every=128 --jobs"
    process = start(*tune.split(), 2)
    wait_for(process, lambda: reached("study/trials/0") and reached("study/trials/1"))
    process.kill()
    process.communicate()
    for run in Path("study/trials").iterdir():
        lock.wait_until_free(run)
    with Path("study", JOURNAL).open("a") as file:
        file.write('{"op_code": 4, "wor')
    slow_to_stop = [sys.executable, "-c", HOLD, "study/trials/1"]
    with subprocess.Popen(slow_to_stop, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        monkeypatch.setattr(lock, "notice", lambda _: holder.stdin.close())  # as the wait begins
        status, said, _ = command(*tune.split(), 1)
        assert holder.stdin.closed
    trials = open_study(Path("study")).trials
    assert status == 0 and [trial.state for trial in trials] == [TrialState.COMPLETE] * 4
    assert {trial.params["learning_rate"] for trial in trials} == {"1e-09", "0.02"}
    assert yaml.safe_load(Path("study/best.yaml").read_text())["learning_rate"] == 0.02
    assert float(said.partition("On fresh seeds it scores ")[2].split()[0]) > 0.8
    used = [RunFolder(run).newest([]).manifest.config["seed"] for run in Path().glob("study/*/*")]
    assert len(set(used)) == len(used) == 5
    assert (
        "Done: 1,280"
        in command(*shlex.split(said.rpartition(": tfddpg")[2]), "--set", "progress=true")[1]
    )
    assert "trials is left out" in command("report", "study", "--out", "p.html")[2]
    status, _, error = command(*tune.split(), 1, "--set", "gamma=0.5")
    assert status == 2 and "a study with another gamma" in error


def test_a_job_whose_environment_raises_fails_alone(capsys):
    Path("broken.py").write_text("def make():\n    return 1 / 0\n")
    assert work(Job("", "ppo", "broken.py:make", "run", SMALL)) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_trial_that_lags_is_pruned():
    study = open_study(Path())
    for _ in range(4):
        trial = study.ask()
        for rung in range(1, 6):
            trial.report(5.0, rung)
        study.tell(trial, 5.0)
    settings = SMALL | {"steps": 1280, "eval_every": 256}
    assert work(Job("", "ppo", CHOICE, "run", settings, (".", study.ask().number))) == 0
    assert study.trials[-1].state == TrialState.PRUNED and reached("run") == 512


@pytest.mark.parametrize(
    ("space", "more", "said"),
    [
        ({"gama": [0.9]}, "", "gama"),
        ({"gamma": [0.9, 2]}, "", "'gamma' will not do"),
        ({"gamma": {"low": 0.9, "high": 0.5}}, "", "low must be below high"),
        ({"gamma": 0.9}, "", "needs a list of choices"),
        ({"seed": [1, 2]}, "", "decides how trials are compared"),
        ({}, "", "search space is empty"),
        ({"gamma": [0.9]}, "--set gamma=0.5", "both set and in the search space"),
        (
            {"env_kwargs.render_mode": [None]},
            "--set env_kwargs.render_mode=null",
            "mode is both set",
        ),
        ({"gamma": [0.9]}, "--set eval_every=0", "needs eval_every above 0"),
        ({"gamma": [0.9]}, "--dir .", "holds no study"),
    ],
)
def test_a_bad_study_is_refused_before_it_begins(space, more, said, command):
    Path("space.json").write_text(json.dumps(space))
    status, _, error = command("tune", "ppo", "--space", "space.json", *more.split())
    assert status == 2 and said in error and not Path("models_ppo").exists()

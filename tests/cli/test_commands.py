import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import PROBES, ROOT, start
from tfddpg import DDPGConfig
from tfddpg.core.config_file import read_config


def test_the_script_trains_quietly_and_its_run_can_be_inspected_and_evaluated(command):
    Path("mine.yaml").write_text("gamma: 0.5\ntau: 1e-2\nsteps: 7\n")
    arguments = ["--steps", "1.1e3", "--config", "mine.yaml", "--set", "gamma=0.25"]
    script = [sys.executable, ROOT / "run_ddpg.py", *arguments]
    done = subprocess.run(script, capture_output=True, text=True, check=True)
    run = "models_ddpg/Pendulum-v1-seed0"
    assert f"tensorboard --logdir {run}" in done.stdout
    assert [line for line in done.stderr.splitlines() if " steps/s, " not in line] == []

    facts = json.loads(command("inspect", run, "--json")[1])
    expected = {"algorithm": "ddpg", "env": "Pendulum-v1", "time_step": 1100, "format_version": 3}
    assert facts.items() >= (expected | {"checkpoints": [1100]}).items()
    assert [facts["config"][name] for name in ("gamma", "tau", "net_arch")] == [
        0.25,
        0.01,
        [128, 128],
    ]
    assert "time_step: 1100" in command("inspect", run)[1]

    def evaluate(*more):
        return json.loads(command("eval", run, "--json", "--episodes", 2, *more)[1])

    result = evaluate()
    assert result.keys() >= {"mean_return", "std_return", "episodes", "time_step"}
    assert (result["episodes"], result["time_step"]) == (2, 1100)
    assert result == evaluate("--checkpoint", "best") != evaluate("--seed", 1)
    assert result != evaluate("--set", "env_kwargs.g=1")
    assert "nothing was trained" in command("train", "ddpg", *arguments)[2]


def test_eval_runs_a_users_code_only_when_told_and_keeps_json_clean(command, run):
    status, out, error = command("eval", run)
    assert (status, out) == (2, "")
    assert f"tfddpg eval {run} --env" in error
    Path("loud.py").write_text(
        "import os\nfrom tests.probes import Endless\n"
        "def make():\n    print('hello'); os.write(1, b'from C'); return Endless()\n"
    )
    _, out, error = command("eval", run, "--env", "loud.py:make", "--json")
    assert json.loads(out) == {
        "mean_return": 5,
        "std_return": 0,
        "episodes": 10,
        "time_step": 300,
    } | dict.fromkeys(["mean_length", "shortest", "longest"], 5)
    assert "hello" in error
    assert command("eval", run, "--env", "Pendulum-v1")[0] == 2
    assert "not gamma" in command("eval", run, "--set", "gamma=1")[2]


def test_config_lists_every_setting_in_a_form_that_reads_back(command):
    Path("all.yaml").write_text(command("config", "ddpg")[1])
    listed = read_config("all.yaml")
    assert len(listed) > 100 and listed.items() <= DDPGConfig().to_json().items()
    assert "The discount factor." in Path("all.yaml").read_text()
    assert "\ngamma: 0.8  # " in command("config", "ddpg", "--env", "PixelReach-v0")[1]
    assert "PixelReach-v0" in command("envs")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train dpg", "Did you mean ddpg"),
        ("train ddpg --env Pendulm-v1", "Did you mean Pendulum-v1"),
        ("train ddpg --set gama=1", "Did you mean gamma"),
        ("train ddpg --set gamma=2", "less than or equal to 1"),
        ("train ddpg --learning-rate 1", "--set NAME=VALUE"),
        ("train ddpg --steps 0", "steps"),
        ("train ddpg --steps many", "not a whole number"),
        ("train ddpg --seed 1 --set seed=2", "contradicts"),
        ("train ddpg --env CartPole-v1", "continuous actions"),
        ("train ddpg --steps 1e12 --set buffer_size=1e12", "buffer_size below"),
        ("train ddpg --config none.json", "No such file"),
        ("train ddpg --init-from nowhere", "no run at nowhere"),
        ("train ddpg --eval-env MountainCarContinuous-v0", "needs the spaces"),
        ("inspect .", "holds no checkpoint"),
    ],
)
def test_bad_input_exits_with_2_and_a_short_message(command, arguments, message, tmp_path):
    status, out, error = command(*arguments.split())
    assert (status, out) == (2, "")
    assert message in error and len(error) < 400
    assert list(tmp_path.iterdir()) == []


@pytest.mark.extended
def test_a_failure_while_running_exits_with_1_and_an_environments_own_error_shows(command):
    arguments = ["train", "ddpg", "--env", f"{PROBES}:Faulty", "--set", "eval_every=0", "--set"]
    status, _, error = command(*arguments, "env_kwargs.fault=reward")
    assert status == 1 and "step 25" in error
    process = start(*arguments, "env_kwargs.fault=raise", "--dir", "raised")
    error = process.communicate()[1]
    assert process.returncode == 1
    assert "the simulator broke" in error and "stopped at step 25" in error


@pytest.mark.parametrize("arguments", ["--help", "config ddpg --env Pendulum-v1", "inspect run"])
def test_quick_commands_do_not_import_tensorflow(run, arguments):
    line = [sys.executable, "-X", "importtime", "-m", "tfddpg", *arguments.split()]
    imports = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert "tfddpg.cli" in imports and "tensorflow" not in imports

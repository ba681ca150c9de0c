"""Comparing with a controller on the same episodes, held-out data, names, and guarded exports."""

import csv
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import tfddpg
from tests import safety_probes
from tests.helpers import NO_UPDATES, curves, train
from tests.probes import Walk
from tests.safety_probes import Throttle, half
from tfddpg.ops.student import t_quantile
from tfddpg.run.export.formats import runtime_of
from tfddpg.testing.probes import InOtherUnits, Side

HALF = f"{safety_probes.__file__}:half"
EVALUATED = NO_UPDATES | {"eval_every": 20, "eval_episodes": 3}


@pytest.mark.parametrize("freedom", [1, 2, 4, 29, 1000, 100_000])
def test_students_quantile_is_scipys(freedom):
    assert t_quantile(0.975, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), 1e-4)


def test_the_lead_is_that_of_a_paired_test():
    def homing(seen):
        return -seen

    result = tfddpg.evaluate(homing, Walk, episodes=12, baseline=half)
    own, theirs = (tfddpg.evaluate(each, Walk, episodes=12).returns for each in (homing, half))
    found = result.comparison
    assert (result.returns, found.baseline.returns, found.name) == (own, theirs, "half")
    assert found.interval == pytest.approx(stats.ttest_rel(own, theirs).confidence_interval(), 1e-4)
    assert found.share_won == np.mean(np.greater(own, theirs))


def test_the_command_compares_with_another_run(run, command):
    env = "--env", "tests.probes:Walk"
    _, said, _ = command("eval", run, *env, "--baseline", run, "--json")
    facts = json.loads(said)["baseline"]
    assert (facts["lead"], facts["interval"], facts["share_won"]) == (0, [0, 0], 0.5)
    assert "against random, whose" in command("eval", run, *env, "--baseline", "random")[1]
    status, _, errors = command("eval", run, *env, "--baseline", run, "--set", "action_repeat=2")
    assert status == 2 and "action_repeat=2" in errors


def test_a_run_draws_and_tells_its_baseline_which_must_be_named_again(capfd):
    settings = EVALUATED | {"baseline": HALF, "log_info": "cost", "progress": True}
    train(Throttle, "run", 40, **settings)
    points = curves("run")
    assert points["baseline/return"] == [(20, 5), (40, 5)]
    assert points["baseline_total/cost"] == [(20, 2.5), (40, 2.5)]
    assert "against safety_probes.py:half, whose return is 5:" in capfd.readouterr().out
    with pytest.raises(tfddpg.InputError, match="baseline is your own code"):
        train(Throttle, "run", 60, **EVALUATED)


def test_a_run_ends_by_comparing_with_random_play_unless_there_is_one_environment(capfd):
    train(Throttle, "copies", 20, progress=True, **EVALUATED)
    assert "against random" in capfd.readouterr().out
    train(Throttle(), "hardware", 20, progress=True, **EVALUATED)
    assert "against random" not in capfd.readouterr().out


@pytest.mark.parametrize("subprocesses", [0, 1])
def test_evaluations_play_each_held_out_case_once(subprocesses):
    settings = EVALUATED | {"env_kwargs": {"pay": 0.0, "dear": 2.0}, "log_info": "cost"}
    settings |= {"eval_env_kwargs": {"dear": 0.0}, "eval_options": [{"bonus": 1}, {"bonus": 3}]}
    train(Throttle, "run", 20, subprocesses=subprocesses, **settings)
    last = {tag: own[-1][1] for tag, own in curves("run").items()}
    assert (last["eval/mean_return"], last["eval_total/cost"], last["reward"]) == (20, 0, 0)
    assert last["info_total/cost"] > 0
    result = tfddpg.evaluate("run", Throttle)
    assert (result.returns, result.measures["cost"].totals) == ([10, 30], [0, 0])


def test_arguments_that_evaluation_does_not_follow_are_named(capfd):
    settings = EVALUATED | {"env_kwargs": {"pay": 2.0}, "eval_env": "tests.safety_probes:Throttle"}
    train(Throttle, "run", 20, **settings)
    assert "eval_env is made without pay" in capfd.readouterr().err


def test_trajectories_carry_the_names_that_were_given():
    names = {"observation_names": ["=time"], "action_names": ["gas"]}
    tfddpg.evaluate(half, Throttle, episodes=1, config=names, trajectories="steps.csv")
    with open("steps.csv", newline="") as file:
        assert next(csv.reader(file))[3:5] == ["observation.=time", "action.gas"]
    with pytest.raises(tfddpg.InputError, match=r"action_names needs 1 different names.* has 2"):
        train(Throttle, "run", 10, action_names="a,b")


def in_kelvin():
    return InOtherUnits(Walk(), 10, 290, 1)


@pytest.mark.parametrize(
    "kind",
    ["onnx", *(pytest.param(x, marks=pytest.mark.extended) for x in ("litert", "savedmodel"))],
)
def test_an_export_plays_as_its_run_and_flags_what_training_never_saw(kind, capfd):
    settings = {"normalize_observations": True, "frame_stack": 2, "action_repeat": 2}
    agent = train(in_kelvin, "run", 200, **settings)
    ((path, facts),) = tfddpg.export("run", kind, "policy").items()
    own, exported = (tfddpg.evaluate(x, in_kelvin, episodes=3).returns for x in ("run", "policy"))
    assert exported == pytest.approx(own, abs=1e-3)

    seen = facts["inputs"]["observation"]
    assert 280 <= seen["training"]["low"] < 288 and 292 < seen["training"]["high"] <= 300
    assert seen["bounds"] == {"low": None, "high": None}
    run = runtime_of(kind, path)
    blank = {name: np.ones(x["shape"], x["dtype"]) for name, x in facts["inputs"].items()}
    flags = [
        run(blank | {"observation": np.float32([[x]])})["inputs_ok"].item()
        for x in (290, 17, 320, np.nan, np.inf)
    ]
    assert flags == [True, False, False, False, False]

    capfd.readouterr()
    for value in 295, 17, 18:
        agent.predict([value])
    assert capfd.readouterr().err.count("observation[0] is 17, where training saw 28") == 1
    with pytest.raises(tfddpg.InputError, match="should be finite"):
        agent.predict([np.nan])


@pytest.mark.extended
def test_a_teams_folder_of_exports_plays_as_its_run():
    team = partial(Side, Throttle, Throttle)
    train(team, "run", 200, "mappo", normalize_observations=True)
    tfddpg.export("run", "onnx", "team")
    own, exported = (tfddpg.evaluate(x, team, episodes=1).agent_returns for x in ("run", "team"))
    assert exported == pytest.approx(own, abs=1e-4)


def test_an_export_without_its_json_or_for_other_spaces_is_refused(run):
    tfddpg.export(run, "onnx", "policy.onnx")
    with pytest.raises(tfddpg.InputError, match=r"no observation of shape \(3,\)"):
        tfddpg.evaluate("policy.onnx", "Pendulum-v1")
    with pytest.raises(tfddpg.InputError, match=r"action_repeat=2, but policy\.onnx needs 1"):
        tfddpg.evaluate(half, Walk, config={"action_repeat": 2}, baseline="policy.onnx")
    whole = Path("policy.onnx.json").read_text()
    for old, new in (
        ('"float32"', '"O"'),
        ('"shape"', '"size"'),
        ('"inputs": {', '"inputs": 1, "x": {'),
    ):
        Path("policy.onnx.json").write_text(whole.replace(old, new))
        with pytest.raises(tfddpg.InputError, match="must lie beside it, unchanged"):
            tfddpg.evaluate("policy.onnx", Walk)
    Path("policy.onnx.json").write_text("{")
    with pytest.raises(tfddpg.InputError, match=r"policy\.onnx\.json .* must lie beside it"):
        tfddpg.evaluate("policy.onnx", Walk)

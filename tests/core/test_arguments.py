"""Arguments reach a constructor as they were given, or are refused."""

import enum
import json
import math
from collections import OrderedDict, defaultdict, namedtuple
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.core.recording import take, task
from tests.helpers import ROOT, train
from tfddpg import InputError, PPOConfig
from tfddpg.cli.settings import gather
from tfddpg.core.config_file import read_assignments, read_config
from tfddpg.core.wrapper_setting import name_and_arguments
from tfddpg.run.settings import explicit_settings, resumed_settings
from tfddpg.storage.upgrade import upgraded

ODD = {
    "goal": (2, [3, (4,)]),
    "tariff": {7: 0.4, "7": 1, (1, 2): None, None: True},
    "a.b": {"c.d": 1},
    "numpy": [np.float32(0.1), np.int8(3), np.bool_(True), np.str_("x"), np.float64("nan")],
    "table": np.array([[1, -np.inf]], np.float32),
    "ends": [math.inf, -math.inf, math.nan, -0.0, 10**30],
    "file": Path("data", "a b.csv"),
    "codes": ["007", "1e3", "true", ""],
    "order": OrderedDict(b=1, a=2),
}
COVER = "tests.core.recording:Cover"
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1.$\n\u00e9")
VALUES = st.recursive(
    _LEAVES | st.floats(width=32).map(np.float32) | st.lists(st.booleans()).map(np.array),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(_LEAVES | st.tuples(st.integers()), inner, max_size=3)
    ),
    max_leaves=8,
)


def stored(**settings):
    return json.loads(json.dumps(PPOConfig(**settings).to_json(), allow_nan=False))


def resumed(before, **settings):
    return resumed_settings(PPOConfig, before, explicit_settings("ppo", settings), "run")[0]


@given(VALUES)
def test_a_value_comes_back_from_a_stored_run_with_its_types(value):
    settings = {"env_kwargs": {"x": value}, "wrappers": [{"Mine": {"x": value}}]}
    for config in PPOConfig.layered(stored(**settings)), resumed(stored(**settings), **settings):
        assert repr(config.env_kwargs["x"]) == repr(value)
        assert repr(name_and_arguments(config.wrappers[0])[1]["x"]) == repr(value)


def test_a_config_object_keeps_its_arguments_as_a_layer():
    layers = [PPOConfig(env_kwargs=ODD), {"env_kwargs.more": 1}]
    assert repr(PPOConfig(**explicit_settings("ppo", layers)).env_kwargs) == repr(ODD | {"more": 1})


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "value",
    [
        print,
        {1, 2},
        enum.IntEnum("Level", "easy").easy,
        namedtuple("Point", "x")(1),
        defaultdict(int),
        np.array([None]),
        np.zeros(100_001),
        np.ma.masked_array([1.0]),
        LOOP,
        {"$tuple": "ab"},
        {"$array": ["O", [1], [0]]},
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_come_back_changed_is_refused(value):
    for settings in {"env_kwargs": {"x": value}}, {"wrappers": [{"Mine": {"x": value}}]}:
        with pytest.raises(InputError, match=r"(env_kwargs|Mine)[. ]|should hold something like"):
            PPOConfig(**settings)


ALIKE = [1, 1.0, True, "1", np.int64(1), np.float32(1), [1], (1,), np.array([1]), np.array([1.0])]
ALIKE += [{1: 0}, {"1": 0}, {1.0: 0}, {"1": 0, "2": 0}, {}, Path("1")]


def test_a_resume_refuses_any_other_value():
    for form in lambda x: {"env_kwargs": {"x": x}}, lambda x: {"wrappers": [{"Mine": {"x": x}}]}:
        for old in ALIKE:
            before = stored(**form(old))
            for new in (other for other in ALIKE if other is not old):
                with pytest.raises(InputError, match=r"cannot change its (env_kwargs|wrappers)"):
                    resumed(before, **form(new))


def test_a_resume_takes_another_order_and_mentions_what_is_left_out(capsys):
    before = stored(env_kwargs={"a": {1: 2, 3: 4}, "b": (5,)})
    config = resumed(before, env_kwargs={"a": {3: 4, 1: 2}})
    assert dict(config.env_kwargs) == {"a": {1: 2, 3: 4}, "b": (5,)}
    assert "leaves out b, so the run goes on with" in capsys.readouterr().err


def test_a_run_of_format_1_keeps_its_loose_comparison_and_the_values_that_it_had():
    had = {"goal": [2, 3], "tariff": {"7": 0.5, "8": 1}, "n": 1, "scale": 0.5}
    manifest = {"format_version": 1, "config": {"steps": 10, "env_kwargs": had}, "parts": {}}
    before = upgraded(manifest)["config"]
    script = {"goal": (2, 3), "tariff": {7: 0.5}, "n": 1, "scale": np.float64(0.5)}
    for _ in range(2):  # also once it has been stored again
        config = resumed(before, env_kwargs=script)
        assert repr(config.env_kwargs) == repr(had)
        assert resumed(before, env_kwargs={"n": 1.0}).env_kwargs["n"] == 1
        with pytest.raises(InputError, match="cannot change"):
            resumed(before, env_kwargs={"goal": (2, 4)})
        before = config.to_json()


def test_a_later_dict_replaces_an_argument_and_a_dotted_name_changes_one_entry():
    before = stored(env_kwargs={"tariff": {7: 0.4, 22: 0.1}})
    whole = PPOConfig.layered(before, {"env_kwargs": {"tariff": {8: 1}}})
    entry = PPOConfig.layered(before, read_assignments(["env_kwargs.tariff.7=0.5"]))
    assert whole.env_kwargs["tariff"] == {8: 1}
    assert entry.env_kwargs["tariff"] == {7: 0.5, 22: 0.1}


FILE = """
env_kwargs:
  tariff: {7: 0.4, "8": 1, on: 2, 0.5: 3}
  most: .inf
  goal: {$tuple: [2, 3]}
  dumped: !!python/tuple [1]
  code: "007"
  face: "\\U0001F600"
"""
MEANT = {
    "tariff": {7: 0.4, "8": 1, "on": 2, 0.5: 3},
    "most": math.inf,
    "goal": (2, 3),
    "dumped": (1,),
    "code": "007",
    "face": "\U0001f600",
}


def test_a_file_gives_the_same_arguments_here_through_json_and_through_the_config_command(command):
    Path("mine.yaml").write_text(FILE)
    sent = json.loads(json.dumps(gather("mine.yaml", [], {}, "ppo")))
    Path("shown.yaml").write_text(command("config", "ppo", "--config", "mine.yaml")[1])
    for settings in read_config("mine.yaml"), sent, read_config("shown.yaml"):
        assert repr(PPOConfig(**settings).env_kwargs) == repr(MEANT)


@pytest.mark.parametrize(
    ("typed", "value", "doubtful"),
    [
        *[("007", 7, True), ("NO", False, True), ("3.10", 3.1, True), ("100.000", 100.0, True)],
        *[("2024_01_05", 20240105, True), ("inf", "inf", True), ("(2, 3)", "(2, 3)", True)],
        *[("1,000", "1,000", True), ("0,5", "0,5", True), ('"007"', "007", False)],
        *[("0.10", 0.1, False), ("1_000", 1000, False), ("1e-3", 0.001, False), ("0", 0, False)],
        *[("false", False, False), ("1_", "1_", False), ("2024-01-05", "2024-01-05", False)],
    ],
)
def test_a_doubtful_spelling_of_an_argument_is_mentioned(typed, value, doubtful, capsys):
    config = PPOConfig(**read_assignments([f"env_kwargs.x={typed}"]))
    assert repr(config.env_kwargs["x"]) == repr(value)
    assert ("env_kwargs.x is read as" in capsys.readouterr().err) == doubtful


def test_every_constructor_gets_them_in_training_on_resuming_and_in_evaluation(tmp_path):
    arguments = {"folder": tmp_path, **ODD}
    wrappers = [{COVER: arguments}]

    def assert_arrived(processes):
        assert take(tmp_path, "task") == take(tmp_path, "cover") == ({repr(ODD)}, processes)

    idle = {"learning_starts": 10**6, "num_envs": 2, "wrappers": wrappers}
    train(task, "run", 20, env_kwargs=arguments, **idle)
    assert_arrived(1)
    train(task, "run", 40, subprocesses=2, **idle)
    assert_arrived(3)
    tfddpg.evaluate("run", task, episodes=1, config={"wrappers": wrappers})
    assert_arrived(1)
    assert repr(tfddpg.load("run").config.env_kwargs) == repr(arguments)
    with pytest.raises(InputError, match="cannot change its wrappers"):
        train(task, "run", 60, wrappers=[{COVER: arguments | {"goal": (2.0, [3, (4,)])}}])


@pytest.mark.extended
def test_each_of_several_seeds_gets_them(tmp_path, command, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    Path("mine.yaml").write_text(f"{FILE}  folder: {tmp_path}\nsteps: 2\neval_every: 0\n")
    env = "tests.core.recording:task"
    status, *said = command("train", "ddpg", "--env", env, "--config", "mine.yaml", "--seeds", 3)
    assert (status, take(tmp_path, "task")[0]) == (0, {repr(MEANT)}), said


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_ray_worker_gets_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    arguments = {"folder": tmp_path, **ODD}
    settings = {"env_kwargs": arguments, "wrappers": [{COVER: arguments}], "workers": 1}
    train(task, "run", 20, **settings)
    assert take(tmp_path, "task") == take(tmp_path, "cover") == ({repr(ODD)}, 2)

"""Exports, run in a process that imports only their runtimes."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import tfddpg
from tests.conformance.suite import STORED, oldest_run
from tests.helpers import ENVIRONMENT, ROOT, untrained_run
from tests.probes import Probe
from tests.team_probes import Side
from tfddpg import InputError, RunError
from tfddpg.algorithms.ddpg.policy import DDPGPolicy
from tfddpg.algorithms.registry import ALGORITHMS
from tfddpg.envs.tasks.battlefield.env import asymmetric_env
from tfddpg.run.export import comparison, exporting, formats
from tfddpg.run.export.graph import Graph
from tfddpg.runtime.backend import tf

FORMATS = list(exporting.FORMATS)


@pytest.fixture
def calls(monkeypatch):
    """Saves the calls that each export was checked on, and the actions that `predict` gave."""
    original, saved = comparison.cases, []

    def cases(agent, graph):
        found = list(original(agent, graph))
        stacked = [
            {n: np.concatenate([case[side][n] for case in found]) for n in found[0][side]}
            for side in (0, 1)
        ]
        sizes = [len(next(iter(actions.values()))) for _, actions in found]
        np.savez(file := f"calls{len(saved)}.npz", sizes=sizes, **stacked[0], **stacked[1])
        saved.append(file)
        return found

    monkeypatch.setattr(comparison, "cases", cases)
    return saved


def replay_without_tfddpg(paths, calls):
    script = [sys.executable, "-I", ROOT / "tests" / "run" / "replay_exports.py"]
    pairs = [str(x) for pair in zip(paths, calls, strict=True) for x in pair]
    done = subprocess.run([*script, *pairs], capture_output=True, text=True, env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "kinds", [["onnx"], pytest.param(["savedmodel", "litert"], marks=pytest.mark.extended)]
)
def test_every_algorithm_acts_as_predict_does_in_a_process_without_tfddpg(kinds, calls):
    paths = []
    for algorithm in ALGORITHMS:
        for kind in kinds:
            team = algorithm in ("maddpg", "mappo", "qmix", "vdn")
            only = {"policy": "player_1"} if team else {}
            paths += tfddpg.export(oldest_run(algorithm), kind, f"{algorithm}.{kind}", **only)
    results = replay_without_tfddpg(paths, calls)
    assert len(results) == len(kinds) * len(ALGORITHMS)
    assert all(count == 1000 and error <= 1e-5 for count, error, _ in results)
    assert [most > 1 for *_, most in results] == [k != "litert" for k in kinds] * len(ALGORITHMS)


class Everything(Probe):
    """A picture, a choice and a wide vector in, and a mix of actions under a mask out."""

    def __init__(self, mixed=True):
        self.observation_space = spaces.Dict(
            {
                "camera, left": spaces.Box(0, 255, (20, 24, 3), np.uint8),
                "gear": spaces.Discrete(3, start=-1),
                "speed": spaces.Box(-np.inf, np.inf, (2,), np.float64),
            }
        )
        self.action_space = spaces.Box(np.float32([0, -5]), np.float32([10, 1]))
        if mixed:
            self.action_space = spaces.Tuple(
                [self.action_space, spaces.MultiDiscrete([2, 3], start=[4, 0])]
            )


RICH = {"net_arch": [8], "features_dim": 8, "normalize_observations": True}
OBSERVED = {"hidden_state": "observation", "learn_rules": True}
CASES = {
    "ppo": (
        Everything,
        RICH
        | {
            "recurrent": True,
            "gru_size": 4,
            "frame_stack": 2,
            "greyscale": True,
            "resize": [10, 12],
        },
    ),
    "sac": (
        lambda: Everything(False),
        RICH | {"use_sde": True, "crop": [1, 2, 16, 16], "layer_norm": True},
    ),
    "mappo": (lambda: Side(Everything, Everything), RICH | {"recurrent": True, "gru_size": 4}),
    "maddpg": ("TFSpread-v0", {"share_policy": True, "identify_agents": True, "net_arch": [8]}),
    "muzero": ("TFTicTacToe-v0", {"net_arch": [8], "num_simulations": 4}),
    "muzero-board": ("TFTicTacToe-v0", {"net_arch": [8], "num_simulations": 4} | OBSERVED),
    "selfplay": (
        partial(asymmetric_env, atk_num=1, def_num=2),
        {
            "net_arch": [8],
            "learner": "mappo",
        },
    ),
}


@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [
        pytest.param(a, k, marks=[] if a == "ppo" or k == "onnx" else pytest.mark.extended)
        for a in CASES
        for k in FORMATS
    ],
)
def test_preprocessing_masks_and_memory_are_inside(algorithm, kind):
    case, algorithm = CASES[algorithm], algorithm.partition("-")[0]
    untrained_run(algorithm, *case, folder="run")
    size = 4 if kind == "litert" else None
    written = tfddpg.export("run", kind, "out", batch_size=size)
    counts = {"mappo": 2, "maddpg": 3, "selfplay": 3}
    assert len(written) == counts.get(algorithm, 1)
    for path, facts in written.items():
        assert json.loads(Path(f"{path}.json").read_text()) == facts and path.exists()
        assert facts["check"]["exceptions"] == 0 and facts["batch_size"] == size
        assert ("one_at_a_time" in facts) == ((algorithm, kind) == ("muzero", "savedmodel"))
    if algorithm == "ppo":
        assert {"observation_camera_left", "action_mask", "episode_start", "state_2"} < facts[
            "inputs"
        ].keys()
        assert facts["outputs"]["probabilities"]["shape"] == [size or 1, 5]


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "mappo"])
def test_the_distribution_is_the_one_that_predict_draws_from(algorithm):
    import onnxruntime

    run, team = oldest_run(algorithm), algorithm == "mappo"
    tfddpg.export(run, "onnx", "out", policy="player_1" if team else None)
    session = onnxruntime.InferenceSession("out")
    given = {
        x.name: np.ones([1, *x.shape[1:]], bool if "bool" in x.type else "float32")
        for x in session.get_inputs()
    }
    mean, std = (x.item() for x in session.run(["mean", "std"], given))
    seen = np.ones((4000, 1))
    drawn = tfddpg.load(run).predict({"player_1": seen} if team else seen, deterministic=False)[0]
    quartiles = mean + std * np.array([-0.6745, 0, 0.6745])
    expected = np.tanh(quartiles) if algorithm == "sac" else quartiles.clip(-1, 1)
    assert np.quantile(drawn["player_1"] if team else drawn, [0.25, 0.5, 0.75]) == pytest.approx(
        expected, abs=0.06
    )


def test_onnx_takes_any_batch_unless_one_is_given_and_rows_do_not_affect_each_other():
    import onnx
    import onnxruntime

    sessions = {}
    for size in (None, 7):
        tfddpg.export(STORED / "ppo-format1", "onnx", f"{size}.onnx", batch_size=size)
        onnx.checker.check_model(f"{size}.onnx", full_check=True)
        sessions[size] = session = onnxruntime.InferenceSession(f"{size}.onnx")
        tensors = session.get_inputs() + session.get_outputs()
        assert {x.shape[0] for x in tensors} == {size or "batch"}
    rng = np.random.default_rng(0)
    given = {
        "observation": rng.uniform(-1, 1, (700, 1)).astype("float32"),
        "state_0": rng.uniform(-1, 1, (700, 2)).astype("float32"),
        "episode_start": rng.random(700) < 0.5,
    }
    whole = sessions[None].run(None, given)
    for rows in np.split(np.arange(700), 100):
        some = sessions[7].run(None, {name: x[rows] for name, x in given.items()})
        for all_at_once, expected in zip(whole, some, strict=True):
            np.testing.assert_allclose(all_at_once[rows], expected, atol=1e-6, strict=True)


@pytest.mark.parametrize("kind", ["onnx", pytest.param("savedmodel", marks=pytest.mark.extended)])
def test_a_policy_that_must_know_its_batch_size_takes_any_batch_too(kind, monkeypatch):
    def choose(self, inputs, *rest, real=DDPGPolicy.choose):
        action, memory = real(self, inputs, *rest)
        return action + np.zeros(action.shape, "float32"), memory

    monkeypatch.setattr(DDPGPolicy, "choose", choose)
    (facts,) = tfddpg.export(STORED / "ddpg-format1", kind, "out").values()
    assert facts["one_at_a_time"] and facts["check"]["exceptions"] == 0


@pytest.mark.parametrize("kind", FORMATS)
def test_any_ordinary_path_is_written_to(kind, tmp_path, monkeypatch, capsys):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    home = Path("work [old] é 日本")
    shutil.copytree(STORED / "ddpg-format1", home / "run [1]")
    tfddpg.export(f"~/{home}/run [1]", kind, f"~/{home}/policy[1] ü", batch_size=100)
    assert {p.name for p in home.iterdir()} == {"run [1]", "policy[1] ü", "policy[1] ü.json"}
    assert ("load it as '.'" in capsys.readouterr().err) == (kind == "savedmodel")
    if kind == "savedmodel":
        monkeypatch.chdir(home / "policy[1] ü")
        assert "serving_default" in tf.saved_model.load(".").signatures


def test_a_file_that_acts_otherwise_is_not_kept(monkeypatch):
    def off(*arguments, real=formats.runtime_of):
        run = real(*arguments)
        return lambda given: {name: x + np.float32(1e-4) for name, x in run(given).items()}

    monkeypatch.setattr(formats, "runtime_of", off)
    with pytest.raises(RunError, match="differs from predict"):
        tfddpg.export(STORED / "ddpg-format1", "onnx", "out")
    assert not list(Path().iterdir())


def test_one_wild_action_is_one_too_many(monkeypatch):
    def once_off(*arguments, real=formats.runtime_of):
        run, errors = real(*arguments), [np.float32(0.5)]
        return lambda given: (
            {"action": run(given)["action"] + (errors.pop() if errors else 0)}
            | {name: x for name, x in run(given).items() if name != "action"}
        )

    monkeypatch.setattr(formats, "runtime_of", once_off)
    with pytest.raises(RunError, match="differs from predict on 1 of"):
        tfddpg.export(STORED / "ddpg-format1", "onnx", "out")


def test_the_check_draws_observations_like_those_that_the_normaliser_has_seen():
    untrained_run("ppo", "CartPole-v1", {"normalize_observations": True}, "run")
    agent = tfddpg.load("run")
    agent.policy.moments_of("agent").mean.assign([0, 5000, 0, 0])
    agent.policy.moments_of("agent").variance.assign([1, 100**2, 1, 1])
    (part,) = agent.policy.export_parts(None)
    given, _ = next(comparison.cases(agent, Graph(part, 200, search=False)))
    speeds = given["observation"][:, 1]
    assert 4700 <= speeds.min() < 4750 and 5250 < speeds.max() <= 5300


def test_bad_input_is_refused(monkeypatch):
    Path("taken.json").touch()
    for run, kind, out, options, said in [
        ("none", "onnx", "out", {}, "no run at"),
        ("ddpg", "torch", "out", {}, "savedmodel, onnx, litert"),
        ("ddpg", "onnx", "taken", {}, "taken.json exists already"),
        ("ddpg", "onnx", "no/where", {}, "no folder no"),
        ("ddpg", "onnx", "~models/out", {}, "no user's home folder"),
        ("ddpg", "onnx", "out", {"batch_size": 0}, "from 1 to 65536"),
        ("ddpg", "onnx", "out", {"batch_size": True}, "from 1 to 65536"),
        ("ddpg", "onnx", "out", {"policy": "x"}, "it has one"),
        ("mappo", "onnx", "out", {"policy": "player1"}, "Did you mean player_1"),
        ("selfplay", "onnx", "out", {"policy": "mixture"}, "Export each by its name"),
    ]:
        with pytest.raises(InputError, match=said):
            tfddpg.export(STORED / f"{run}-format1", kind, out, **options)
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(InputError, match=r"\.\[export\]"):
        tfddpg.export(STORED / "ddpg-format1", "onnx", "out")

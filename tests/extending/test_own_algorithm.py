"""An algorithm of a user's own: the example's PQN, and variants of it that are wrong."""

import ast
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import BY_HAND
from tests.helpers import PROBES, ROOT, curves, differences, start, train
from tests.probes import Walk
from tfddpg import InputError, parts, testing
from tfddpg.algorithms import registry
from tfddpg.algorithms.ddpg import agent as ddpg
from tfddpg.algorithms.ddpg.learner import DDPGLearner
from tfddpg.testing.runs import probe

FILE = ROOT / "examples" / "own_algorithm.py"
TYPED = f"{FILE}:Algorithm"
OWN = runpy.run_path(FILE)
Algorithm = OWN["Algorithm"]
SMALL = ["--set=net_arch=8", "--set=num_envs=2", "--set=n_steps=8", "--set=eval_episodes=2"]


def forget():
    """As in a new process."""
    for name in registry._sources:
        del registry._known[name]
    registry._sources.clear()


@pytest.fixture(autouse=True)
def _only_the_built_in_ones():
    yield
    forget()


def variant(**members):
    return type("Variant", (Algorithm,), members)


def with_learner(**members):
    def make_agent(self, spec, config):
        policy, learner = (
            OWN["EpsilonGreedy"](spec, config),
            type("Mine", (OWN["PQNLearner"],), members),
        )
        return parts.OnPolicyAgent(config, policy, learner(config, policy))

    return variant(make_agent=make_agent)


@pytest.mark.parametrize("check", testing.CHECKS)
def test_the_example_passes_the_conformance_suite(check):
    check(Algorithm)


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_example_learns_cartpole():
    agent = tfddpg.train(TYPED, config={"progress": False})
    assert tfddpg.evaluate(agent, episodes=20).mean_return > 400


@pytest.mark.extended
@pytest.mark.parametrize(
    "check",
    [pytest.param(x, marks=() if x is testing.check_resuming else BY_HAND) for x in testing.CHECKS],
)
@pytest.mark.parametrize("name", ["crossq", "team_algorithm"])
def test_the_other_examples_pass_it_too(name, check):
    check(f"{ROOT}/examples/{name}.py:Algorithm")


def test_adam_trains_a_plain_variable_with_its_own_betas():
    """Its gradients are 2 and then 1.8."""
    x = parts.tf.Variable(1.0)
    adam = parts.Adam({"x": x}, 0.1, betas=(0.5, 0.75))
    for _ in range(2):
        adam.minimise(lambda: parts.Loss(x**2))
    mean, square = (0.25 * 2 + 0.5 * 1.8) / 0.75, (0.1875 * 4 + 0.25 * 1.8**2) / (1 - 0.75**2)
    assert float(x) == pytest.approx(0.9 - 0.1 * mean / square**0.5, abs=1e-6)


@pytest.mark.parametrize("name", ["own_algorithm", "crossq", "team_algorithm"])
def test_an_example_uses_only_names_that_the_manual_describes(name):
    source = (ROOT / "examples" / f"{name}.py").read_text()
    page, tree = (ROOT / "docs" / "adding-an-algorithm.md").read_text(), ast.parse(source)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    homes = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert homes - {"functools", "keras"} == {"tfddpg", "tfddpg.parts"}
    assert set(re.findall(r"parts\.(\w+)", source)) <= set(parts.__all__)
    assert [name for name in parts.__all__ if not re.search(f"`{name}[`(]", page)] == []


def test_the_suite_notices_state_that_is_not_saved():
    def update(self, minibatch):
        self.calls.assign_add(1.0)
        self.network.weights["critic:0"].variable.assign_add(self.calls * self.nudge)
        return OWN["PQNLearner"].update(self, minibatch)

    def __init__(self, config, policy):
        OWN["PQNLearner"].__init__(self, config, policy)
        self.calls = parts.tf.Variable(0.0)
        self.nudge = 1e-7 * parts.tf.ones_like(self.network.weights["critic:0"].variable)

    with pytest.raises(AssertionError, match="A resumed run differs"):
        testing.check_resuming(with_learner(__init__=__init__, update=update))


def test_the_suite_notices_a_time_limit_that_is_taken_for_an_end():
    def prepare(self, rollout):
        return OWN["PQNLearner"].prepare(self, rollout._replace(terminated=rollout.truncated))

    with pytest.raises(AssertionError, match="only time ends"):
        testing.check_time_limits(with_learner(prepare=prepare))


@pytest.mark.graph_tab
def test_the_commands_take_it_and_never_import_it_for_a_stored_run(command):
    training = ["train", TYPED, "--dir", "run", "--steps"]
    assert command(*training, 32, *SMALL)[0] == 0 and "loss/critic" in curves("run")
    assert "q_lambda: 0.9" in command("config", TYPED)[1]
    forget()
    status, said, _ = command("inspect", "run", "--json")
    assert (status, json.loads(said)["config"]["q_lambda"]) == (0, 0.9)
    assert command("report", "run", "--out", "page.html")[0] == 0
    export = ["export", "run", "--format=savedmodel", "--out=policy", "--batch-size=50"]
    for arguments in (["eval", "run"], export):
        status, _, errors = command(*arguments)
        assert status == 2 and "--algorithm FILE.py:CLASS" in errors
        assert command(*arguments, "--algorithm", TYPED)[0] == 0
        forget()
    assert "FILE.py:CLASS" in command("train", "pqn", "--dir", "run")[2]
    with pytest.raises(InputError, match="algorithm="):
        tfddpg.load("run")
    with pytest.raises(InputError, match="is a pqn run"):
        tfddpg.load("run", algorithm="ppo")
    agent = tfddpg.load("run", algorithm=Algorithm)
    assert agent.q_values(np.zeros(4)).argmax() == agent.predict(np.zeros(4))[0]
    assert command(*training, 64)[0] == 0 and tfddpg.load("run").time_step == 64
    assert "PQN needs Discrete actions" in command("train", TYPED, "--env", "Pendulum-v1")[2]


def test_an_entry_point_is_loaded_when_it_is_typed_and_not_when_it_is_stored(monkeypatch, tmp_path):
    (info := tmp_path / "site" / "my_pqn-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-pqn\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tfddpg.algorithms]\npqn = my_pqn:Algorithm\n")
    (info.parent / "my_pqn.py").write_text(FILE.read_text())
    monkeypatch.syspath_prepend(info.parent)
    train(probe(Walk, "pqn"), "run", 160, "pqn")
    forget()
    del sys.modules["my_pqn"]
    with pytest.raises(InputError, match="your own code"):
        tfddpg.load("run")
    assert "my_pqn" not in sys.modules
    assert tfddpg.load("run", algorithm="pqn").time_step == 160
    del sys.modules["my_pqn"]


@pytest.mark.extended
@pytest.mark.exhaustive
def test_seeds_tuning_and_workers_take_it_into_other_processes(command):
    brief = ["--steps=64", *SMALL]
    tuning = start(
        "tune", TYPED, "--trials=2", "--fresh-seeds=1", "--jobs=2", "--dir=study", *brief
    )
    said, errors = tuning.communicate()
    assert tuning.returncode == 0 and TYPED in said, errors
    Path("nets.py").write_text("import keras\ndef torso():\n    return keras.layers.Dense(4)\n")
    brief = [*brief[:1], *brief[2:], "--set=critic_torso=nets.py:torso"]
    assert command("train", TYPED, "--dir=here", *brief)[0] == 0
    workers = start("train", TYPED, "--dir=there", "--workers=1", *brief)
    assert workers.communicate() and workers.returncode == 0
    assert not [name for name in differences("here", "there") if name.startswith("policy")]


@pytest.mark.extended
def test_it_runs_in_the_graph_and_in_a_league_that_it_declares_itself_fit_for(command):
    assert train("TFCartPole-v0", "run", 160, Algorithm).time_step == 160
    league = {"learner": "pqn", "n_steps": 8, "eval_episodes": 2, "progress": False}
    with pytest.raises(InputError, match="league_play"):
        tfddpg.train("selfplay", "KuhnPoker-v0", steps=128, config=league)

    class Config(Algorithm.config):
        league_play = True

    tfddpg.register(variant(config=Config))
    agent = tfddpg.train(
        "selfplay", "MatchingPennies-v0", steps=256, config=league | {"preset": "none"}
    )
    forget()
    assert command("inspect", agent.dir)[0] == command("report", agent.dir, "--out=a.html")[0] == 0
    with pytest.raises(InputError, match=r"algorithm \(pqn\) is your own code"):
        tfddpg.load(agent.dir)
    assert tfddpg.load(agent.dir, algorithm=variant(config=Config)).config.q_lambda == 0.9


def test_a_built_in_algorithm_with_another_target_needs_no_fork():
    class Doubled(DDPGLearner):
        def td_target(self, batch, next_features, count):
            return 2 * super().td_target(batch, next_features, count)

    @tfddpg.register
    class Mine(tfddpg.BaseAlgorithm):
        name, config, make_policy = "mine", tfddpg.DDPGConfig, staticmethod(ddpg.make_policy)

        def make_agent(self, spec, config):
            return ddpg.make_agent(spec, config, Doubled)

    agent = train(f"{PROBES}:Constant", "run", 600, "mine")
    assert agent.values([0.0]) == pytest.approx(2, abs=0.05)


class Nothing(tfddpg.BaseAlgorithm):
    name = "nothing"


class Untitled(parts.OnPolicyConfig):
    default_env = "CartPole-v1"


def bare_learner(self, spec, config):
    return parts.OnPolicyAgent(config, OWN["EpsilonGreedy"](spec, config), parts.Learner())


def bare_policy(self, spec, config):
    network = parts.Network("actor", parts.Preprocessor.of(spec.solo, config), config, 2)
    return parts.ActorPolicy(spec, config, network)


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (Nothing, "algorithm Nothing lacks config, make_policy, make_agent"),
        (variant(name="My PQN"), "lower-case letters and digits"),
        (variant(name="ppo"), "none of ddpg"),
        (variant(config=dict), "subclass of tfddpg.parts.AlgorithmConfig"),
        (variant(config=Untitled), "config Untitled lacks title"),
        (variant(make_agent=lambda *_: object()), "agent object lacks policy, rollout_length"),
        (variant(make_agent=bare_learner), "learner Learner lacks optimisers, prepare, update"),
        (variant(make_agent=bare_policy), "policy ActorPolicy lacks decide"),
        (f"{FILE}:Algoritm", "Did you mean Algorithm"),
    ],
)
def test_one_that_lacks_a_member_is_refused_by_name_before_training(algorithm, message):
    with pytest.raises(InputError, match=message):
        tfddpg.train(algorithm, "CartPole-v1", steps=10, dir="run")
    assert not list(Path().glob("run/*-0"))


def test_a_part_that_it_has_no_use_for_is_refused():
    with pytest.raises(InputError, match="PQN has no use for the actor_torso"):
        tfddpg.train(Algorithm, steps=10, models={"actor": print})

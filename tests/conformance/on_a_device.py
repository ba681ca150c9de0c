"""What must hold on a device with memory of its own. `test_devices.py` runs these on a stand-in.

On a real one: TFDDPG_DEVICE=gpu pytest tests/conformance/on_a_device.py
"""

import os
import shutil

import keras
import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import acts, probe
from tests.helpers import stored, train
from tests.probes import Walk
from tfddpg.agents.metrics import Metrics
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.run.export import formats
from tfddpg.runtime import devices
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.search import Search

DEVICE = devices.named_device(os.environ["TFDDPG_DEVICE"])
OBSERVATIONS = np.linspace(-1, 1, 5)[:, None]
#: Every algorithm's own command, and those whose presets have larger networks or other operations.
DEFAULT_COMMANDS = [
    *[
        (name, config_class(name).default_env)
        for name in ALGORITHMS
        if not config_class(name).offline
    ],
    ("ddpg", "PixelReach-v0"),
    ("maddpg", "Rally-v0"),
    ("muzero", "Pendulum-v1"),
    ("muzero", "TFTicTacToe-v0"),
    ("muzero", "TFConnectFour-v0"),
    ("alphazero", "TFConnectFour-v0"),
    ("selfplay", "openspiel/kuhn_poker"),
]


@pytest.fixture
def places(monkeypatch):
    """The devices of the variables that compiled calls have used."""
    found, call = set(), Compiled._call

    def noting(self, arrays):
        known, result = self.traces, call(self, arrays)
        if self.traces > known:
            graph = self.function.get_concrete_function(*map(tf.constant, arrays))
            found.update(variable.device.rpartition("/")[2] for variable in graph.variables)
        return result

    monkeypatch.setattr(Compiled, "_call", noting)
    return found


def assert_close(one, other):
    a, b = stored(one), stored(other)
    assert a.keys() == b.keys()
    for name in a:
        if "checksums" in name:  # of observations, which the last bit of an action changes
            continue
        untold = "/outcome" in name  # NaN where a game has told no outcome
        close = pytest.approx(b[name].astype(float), rel=1e-3, abs=1e-3, nan_ok=untold)
        assert a[name].astype(float) == close, name


def test_each_call_sees_its_own_arguments():
    with devices.on_device(DEVICE):
        named = Compiled(lambda x: [2 * x], "double")
    unnamed = Compiled(lambda x: [2 * x], "double")
    with tf.device(DEVICE):  # as a GPU is taken when none is named
        for double in (named, unnamed):
            assert [double(np.float32([x]))[0].item() for x in (1, 2, 3)] == [2, 4, 6]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_ends_as_on_the_cpu_and_resumes_there(algorithm, places):
    env, settings = probe(Walk, algorithm), {"normalize_observations": True}
    there = train(env, "there", 130, algorithm, device=DEVICE, **settings)
    assert places == {DEVICE[1:]}
    here = train(env, "here", 130, algorithm, device="cpu", **settings)
    assert_close("here", "there")
    for agent in (there, tfddpg.load("here", device=DEVICE)):
        for batch in (OBSERVATIONS, -OBSERVATIONS):
            assert acts(agent, batch) == pytest.approx(acts(here, batch), abs=1e-3)
    places.clear()
    assert (
        train(env, "there", here.time_step + 1, algorithm, device="cpu", **settings).time_step
        > here.time_step
    )
    assert places == {"device:CPU:0"}


def kernels(folder):
    tensors = stored(folder)
    learnt = [n for n in tensors if n.startswith(("policy", "weights")) and "kernel" in n]
    return np.concatenate([tensors[name].ravel() for name in sorted(learnt)])


@pytest.mark.parametrize(("algorithm", "env"), DEFAULT_COMMANDS)
def test_a_default_command_makes_the_first_updates_that_the_cpu_makes(algorithm, env):
    """At their real sizes, since a compiler treats tiny networks in other ways.

    Both devices go on from one warm-up, and multiply in float32. A drawn action that flips, or
    another rounding to bfloat16, would set the two apart with no fault in either.
    """

    def run(folder, device, goes_on):
        config = {"device": device, "mixed_precision": False, "eval_every": 0, "progress": False}
        tfddpg.train(algorithm, env, dir=folder, config=config, callback=goes_on)

    def warms_up(progress):
        config = progress.agent.config
        round_size = config.num_envs * getattr(config, config.rollout_setting)
        return progress.time_step + round_size < getattr(config, "learning_starts", 0)

    run("start", "cpu", warms_up)
    for folder, device in ("here", "cpu"), ("there", DEVICE):
        shutil.copytree("start", folder)
        run(folder, device, lambda _: False)
    start, here, there = map(kernels, ["start", "here", "there"])
    share = np.linalg.norm(there - here) / np.linalg.norm(here - start)
    print(f"{algorithm} on {env}: the weights differ by {share:.1e} of their movement")
    # On one CPU, a change in the last bit of the weights moves a league's by 2 to 7%.
    assert share < (0.1 if algorithm == "selfplay" else 0.01)


def pooling():
    return keras.Sequential(
        [keras.layers.Conv2D(2, 3), keras.layers.MaxPooling2D(8), keras.layers.Flatten()]
    )


def test_other_layers_that_cannot_be_deterministic_name_the_way_on():
    settings = {"device": DEVICE, "encoder": pooling, "learning_starts": 8, "batch_size": 4}
    with pytest.raises(tfddpg.InputError, match=r"deterministic_ops=false.*MaxPool"):
        train("PixelReach-v0", "exact", 12, **settings)
    assert train("PixelReach-v0", "free", 12, deterministic_ops=False, **settings).time_step >= 12


def test_other_code_of_the_users_may_draw_without_a_seed():
    """TensorFlow forbids that wherever its deterministic operations are on."""
    drawn = []
    train(Walk, "run", 110, callback=lambda _: drawn.append(tf.random.uniform([])), device=DEVICE)
    assert len(set(map(float, drawn))) > 1


def test_other_failures_of_the_compiler_are_not_blamed_on_the_environment(monkeypatch):
    def fail(self, arrays):
        raise tf.errors.InvalidArgumentError(None, None, "Reshape input and output shapes differ")

    monkeypatch.setattr("tfddpg.runtime.compiled._Call.__call__", fail)
    with pytest.raises(tfddpg.RunError, match=r"XLA's compiler failed.*--device cpu.*Reshape"):
        train("TFSpread-v0", "run", 100, "maddpg", device=DEVICE)


def test_other_operations_that_xla_lacks_are_still_the_users():
    with devices.on_device(DEVICE):
        impure = Compiled(lambda x: [tf.numpy_function(np.sin, [x], tf.float32)], "impure")
    with pytest.raises(tf.errors.InvalidArgumentError, match="PyFunc"):
        impure(np.zeros(1, np.float32))


@pytest.mark.parametrize(("good_updates", "said"), [(0, "very first update"), (1, "diverged")])
def test_other_losses_that_are_not_finite_name_their_likely_cause(good_updates, said):
    with devices.on_device(DEVICE):
        metrics = Metrics()
    metrics.pack({"loss/total": 0.0})
    for _ in range(good_updates):
        metrics.add([1.0], 1)
    with pytest.raises(tfddpg.RunError, match=said) as refusal:
        metrics.add([np.nan], 1)
    assert ("--device cpu" in str(refusal.value)) == (not good_updates)


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("sac", "TFPendulum-v0", {"learning_starts": 20, "lr_schedule": "linear"}),
        ("dqn", "CartPole-v1", {"learning_starts": 20, "recurrent": True, "sequence_length": 4}),
    ],
)
def test_other_paths_end_as_on_the_cpu(algorithm, env, settings):
    for folder, device in ("there", DEVICE), ("here", "cpu"):
        train(env, folder, 30, algorithm, device=device, **settings)
    assert_close("here", "there")


def test_a_batch_of_images_crosses_as_numbers(monkeypatch):
    sent, call = {}, Compiled._call

    def counted(self, arrays):
        sent[self.function.__name__] = sum(x.nbytes for x in arrays)
        return call(self, arrays)

    monkeypatch.setattr(Compiled, "_call", counted)
    settings = {"learning_starts": 20, "batch_size": 8, "learning_rate": 1e-5}
    for folder, device in ("here", "cpu"), ("there", DEVICE):
        agent = train("PixelReach-v0", folder, 30, "ddpg", device=device, **settings)
    assert_close("here", "there")
    assert 0 < sent["update"] < agent.policy.preprocessor.least_bytes  # under one image


def test_other_searches_follow_their_observations():
    def recurrent(state, action):
        reward = tf.gather(state, action, batch_dims=1)
        return 0 * state, reward, tf.ones_like(reward), 0 * state, 0 * reward

    search = Search(lambda x: (x, 0 * x, 0 * x[:, 0]), recurrent, device=DEVICE)
    assert [search(paid[None]).action.item() for paid in np.eye(3, dtype=np.float32)] == [0, 1, 2]
    assert {compiled._compiled._device for compiled in search._compiled.values()} == {DEVICE}


def test_other_exports_are_checked_on_the_cpu(monkeypatch):
    agent, load, loaded = train(Walk, "run", 110, device=DEVICE), tf.saved_model.load, []
    monkeypatch.setattr(
        formats.tf.saved_model, "load", lambda p: loaded.append(load(p)) or loaded[0]
    )
    with tf.device(DEVICE):
        tfddpg.export("run", "savedmodel", "policy")
    assert {weight.device.rpartition("/")[2] for weight in loaded[0].weights} == {"device:CPU:0"}
    served = load("policy").signatures["serving_default"]
    action = served(observation=tf.constant([[0.5]]))["action"]
    assert action.numpy()[0] == pytest.approx(agent.predict([0.5])[0], abs=1e-5)


def test_other_memory_is_the_devices_own(monkeypatch):
    monkeypatch.setattr(devices, "_memory_of", lambda name: 10**6 if name == DEVICE else None)
    with pytest.raises(tfddpg.InputError, match="would fill its replay with 100,000 steps"):
        train(Walk, "small", 100_000, device=DEVICE)
    monkeypatch.undo()
    monkeypatch.setattr("tfddpg.core.machine.memory_budget", lambda: 10**3)
    assert train(Walk, "large", 100, device=DEVICE).time_step == 100


def test_other_classes_take_a_device(places):
    def ddpg(device):
        agent, rng = tfddpg.DDPG(2, 0, 1, dir=device[-5:], device=device), np.random.default_rng(0)
        for _ in range(105):
            state = rng.normal(size=2)
            agent.perceive(state, agent.noise_action(state), state[0], -state, False)
        return [agent.action([x, 1]) for x in (-1, 1)]

    def maddpg(device):
        team = tfddpg.MADDPG(2, 1, dir=f"team{device[-5:]}", device=device)
        return [team.act(np.full((2, 1, 2), x)) for x in (-1, 1)]

    def critic(device):
        network = tfddpg.CriticNetwork(2, 0, 1, seed=0, device=device)
        return [network.target_q_value([[x, 1]], [[0]]) for x in (-1, 1)]

    for build in (ddpg, maddpg, critic):
        places.clear()
        there = build(DEVICE)
        assert places == {DEVICE[1:]}
        assert np.array(there) == pytest.approx(np.array(build("cpu")), abs=1e-4)
    models = (
        tfddpg.Representation_Model(2, 3),
        tfddpg.Dynamics_Model(3, 2),
        tfddpg.Prediction_Model(3, 2),
    )
    elsewhere = "cpu" if "GPU" in DEVICE else DEVICE
    with pytest.raises(tfddpg.InputError, match=r"Build it inside `with tf\.device"):
        tfddpg.MuZero_Agent(2, 2, *models, device=elsewhere)

"""What can be checked of GPU runs without one: the code that they take, and their operations."""

import numpy as np
import pytest

from tests.conformance.suite import BY_HAND, VARIANTS, probe
from tests.helpers import differences, stored, train
from tests.probes import Walk
from tfddpg.algorithms.registry import ALGORITHMS
from tfddpg.runtime import compiled, devices
from tfddpg.runtime.backend import tf

#: XLA takes these apart itself, and so they have no kernel.
CONTROL_FLOW = {"Placeholder", "PartitionedCall", "StatefulPartitionedCall"}
PIXELS = {"conv_layers": [[2, 8, 8]], "features_dim": 4, "net_arch": [4], "batch_size": 4}
OBSERVED = {"hidden_state": "observation", "normalize_observations": False}
REPLAY = PIXELS | {"learning_starts": 8, "train_freq": 4, "buffer_size": 100, "max_image_side": 84}


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_in_use", lambda: "/device:GPU:0")
    monkeypatch.setattr(devices, "device_name", lambda: "GPU 0")


@pytest.fixture
def graphs(monkeypatch):
    """Each function that gets compiled, as it is traced."""
    found, build = [], compiled._Call.__init__

    def noting(call, function, arrays, on_host):
        build(call, function, arrays, on_host)
        found.append(function.get_concrete_function(*map(tf.constant, arrays)))

    monkeypatch.setattr(compiled._Call, "__init__", noting)
    return found


def operations(function):
    graph = function.graph.as_graph_def()
    return [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]


def obstacles(function):
    """Operations that XLA cannot compile for a GPU, and variables that would stay on the host."""
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    def fits(kernel, node):
        return kernel.device_type == "XLA_GPU_JIT" and all(
            node.attr[limit.name].type in (0, *limit.allowed_values.list.type)
            for limit in kernel.constraint
        )

    nodes = [node for node in operations(function) if node.op not in CONTROL_FLOW]
    kernels = {op: get_registered_kernels_for_op(op).kernel for op in {n.op for n in nodes}}
    found = {node.op for node in nodes if not any(fits(k, node) for k in kernels[node.op])}
    return found | {"int32" for variable in function.variables if variable.dtype == tf.int32}


def test_the_check_finds_a_call_into_python_and_a_variable_on_the_host():
    count = tf.Variable(0)
    compiled.Compiled(lambda x: [x + 1], "registers_kernels")(np.zeros(1))
    function = tf.function(lambda: tf.numpy_function(abs, [count + 1], tf.int32))
    assert obstacles(function.get_concrete_function()) == {"PyFunc", "int32"}


@pytest.mark.extended
@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [pytest.param(name, None, {}, marks=BY_HAND * (name in VARIANTS)) for name in ALGORITHMS]
    + [
        ("sac", "TFPendulum-v0", {"prioritized_replay": True, "n_steps": 3}),
        ("ppo", "TFCartPole-v0", {"recurrent": True}),
        ("muzero", "TFConnectFour-v0", {"reanalyse": 1.0}),
        ("muzero", "TFTicTacToe-v0", OBSERVED | {"learn_rules": True}),
        ("selfplay", "BattlefieldSym-v0", {}),
    ],
)
def test_xla_has_a_gpu_kernel_for_every_operation(algorithm, env, settings, as_on_a_gpu, graphs):
    settings = {"preset": "none", "normalize_observations": True, "num_envs": 2} | settings
    train(env or probe(Walk, algorithm), "run", 200, algorithm, **settings)
    assert max(len(operations(function)) for function in graphs) > 200
    assert set().union(*map(obstacles, graphs)) == set()


@pytest.mark.extended
def test_a_prefetched_replay_gives_the_same_bits(request, monkeypatch):
    monkeypatch.setattr("tfddpg.agents.agent.stays_outside_loops", lambda _: False)  # as on a GPU
    train("PixelReach-v0", "plain", 24, **REPLAY)
    request.getfixturevalue("as_on_a_gpu")
    train("PixelReach-v0", "prefetched", 24, **REPLAY)
    assert differences("plain", "prefetched") == []


@pytest.mark.extended
def test_mixed_precision_rounds_convolutions_and_keeps_the_weights_whole(as_on_a_gpu, graphs):
    settings = PIXELS | {"n_steps": 8, "n_epochs": 1, "num_envs": 1}
    train("PixelReach-v0", "single", 8, "ppo", **settings)
    graphs.clear()
    train("PixelReach-v0", "mixed", 8, "ppo", mixed_precision=True, **settings)
    convolutions = [node for f in graphs for node in operations(f) if node.op.startswith("Conv2D")]
    assert {node.attr["T"].type for node in convolutions} == {tf.bfloat16.as_datatype_enum}
    assert set().union(*map(obstacles, graphs)) == set()
    single, mixed = stored("single"), stored("mixed")
    assert differences("single", "mixed")
    for name in (name for name in single if name.startswith("policy")):
        assert mixed[name].dtype == single[name].dtype
        assert mixed[name] == pytest.approx(single[name], abs=0.02)

"""Devices by name, and the conformance of one that has its own memory, as a GPU has."""

import subprocess
import sys

import keras
import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import BY_HAND
from tests.helpers import ENVIRONMENT, ROOT, differences, train
from tests.probes import Walk
from tfddpg.envs.adapters import starting
from tfddpg.runtime import compiled
from tfddpg.runtime.devices import find_device

STAND_IN = {"TF_XLA_FLAGS": "--tf_xla_enable_xla_devices", "TFDDPG_DEVICE": "XLA_CPU:0"}
_SOME = "sac or (ppo and not mappo)"


@pytest.mark.parametrize(
    "which",
    [
        "own_arguments or (resumes_there and ddpg and not maddpg)",
        pytest.param(f"as_numbers or (resumes_there and ({_SOME}))", marks=pytest.mark.extended),
        pytest.param(f"resumes_there and not ({_SOME})", marks=BY_HAND),
        pytest.param("default_command", marks=BY_HAND),
        pytest.param("test_other", marks=BY_HAND),
    ],
)
def test_a_device_with_its_own_memory_conforms(which):
    file = ROOT / "tests" / "conformance" / "on_a_device.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file, "-k", which]
    done = subprocess.run(command, env=ENVIRONMENT | STAND_IN, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]


def test_the_host_keeps_the_route_without_new_tensors(monkeypatch):
    double = compiled.Compiled(lambda x: [2 * x], "double")
    double(np.zeros(1))
    monkeypatch.setattr(compiled.tf, "constant", None)
    assert double(np.array([3.0]))[0] == 6


@pytest.mark.parametrize(
    "name",
    [
        *(
            "gpu:1",
            "GPU:1",
            "cuda:1",
            "/gpu:1",
            "/GPU:1",
            "/device:GPU:1",
            "/physical_device:GPU:1",
        ),
        "/job:localhost/replica:0/task:0/device:GPU:1",
    ],
)
def test_every_spelling_names_the_same_device(name):
    present = ["/device:CPU:0", "/device:GPU:0", "/device:GPU:1"]
    assert find_device(tfddpg.DDPGConfig(device=name).device, present) == "/device:GPU:1"


@pytest.mark.parametrize(
    "name", ["tpu", "/device:XLA_CPU:0", "cpu:7", "gpu:x", "/job:worker/cpu:0"]
)
def test_a_device_that_does_not_exist_is_refused(name, command):
    status, _, errors = command("train", "ddpg", "--device", name, "--dir", "run")
    assert status == 2 and name in errors and "Traceback" not in errors
    with pytest.raises(tfddpg.InputError, match="device"):
        tfddpg.DDPG(3, 0, 1, device=name)


@pytest.mark.parametrize(
    "layer",
    [lambda: keras.layers.LSTM(3), lambda: keras.layers.Bidirectional(keras.layers.GRU(3))],
)
def test_a_keras_rnn_compiles_beside_a_gpu(layer, monkeypatch):
    """Keras picks cuDNN whenever it sees a GPU, and XLA has no such operation."""
    model = keras.Sequential([layer()])
    model.build((None, 2, 1))
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    bare = compiled.tf.function(model).get_concrete_function(compiled.tf.zeros([1, 2, 1]))
    assert "CudnnRNN" in str(bare.graph.as_graph_def())
    agent = train(Walk, "run", 10, encoder=model, frame_stack=2, warmup="policy")
    assert np.isfinite(agent.predict([0.5])[0]).all()
    assert model._flatten_layers()[-1].__dict__.get("use_cudnn", "auto") == "auto"


@pytest.mark.extended
def test_once_cuda_has_started_subprocesses_are_not_forked(monkeypatch):
    def make():  # a local function, which plain pickle cannot send
        return Walk()

    settings = {"num_envs": 2, "subprocesses": 2, "action_repeat": 2}
    train(make, "forked", 120, **settings)
    monkeypatch.setattr(starting, "cuda_has_started", lambda: True)
    monkeypatch.setattr("os.fork", None)
    train(make, "fresh", 120, **settings)
    assert differences("forked", "fresh") == []
    unsendable = (x for x in ())
    with pytest.raises(tfddpg.InputError, match="cannot be copied"):
        train(lambda: unsendable and Walk(), "refused", 120, **settings)


def test_a_library_counts_as_started_only_once_it_is_loaded(monkeypatch):
    monkeypatch.setattr(starting, "_DRIVER", "libc.so.6")
    assert starting.cuda_has_started()
    monkeypatch.setattr(starting, "_DRIVER", "libBrokenLocale.so.1")  # glibc's, and never used
    assert not starting.cuda_has_started()

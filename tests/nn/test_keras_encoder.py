import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import PROBES, differences, stored, train
from tests.probes import Choice, Spaces
from tfddpg import InputError, PPOConfig
from tfddpg.cli.main import main
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.weights import Scope

SOURCE = """
import keras

def make():
    frozen = keras.layers.Dense(6, trainable=False)
    return keras.Sequential([frozen, keras.layers.Dropout(0.5), keras.layers.Dense(5, "tanh")])
"""


def test_a_model_gets_each_part_in_its_own_shape_and_computes_as_keras_does():
    space = spaces.Dict(
        eye=spaces.Box(0, 255, (3, 9, 8), np.uint8),
        gear=spaces.Discrete(3),
        past=spaces.Box(0, 1, (4, 2)),
    )
    shapes = {"eye": (9, 8, 3), "gear": (3,), "past": (4, 2)}
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    eye = keras.layers.BatchNormalization()(keras.layers.Conv2D(2, 3)(inputs["eye"]))
    parts = [keras.layers.Flatten()(eye), inputs["gear"], keras.layers.GRU(3)(inputs["past"])]
    model, config = keras.Model(inputs, keras.layers.Concatenate()(parts)), PPOConfig(encoder="x")
    config.models["encoder"] = model
    preprocessor = Preprocessor(spec_of(Spaces(space)).solo.observation, config)
    encoder, seen = Encoder(Scope(0, "encoder"), preprocessor, config, "encoder"), space.sample()

    ours = encoder(preprocessor({name: np.array([[part]]) for name, part in seen.items()}, None))
    plain = {"eye": seen["eye"].transpose(1, 2, 0) / 255, "gear": np.eye(3)[seen["gear"]]}
    assert_allclose(ours, model({name: x[None] for name, x in (seen | plain).items()}), atol=1e-5)
    assert encoder.convolves


def test_a_named_encoder_is_trained_resumed_and_never_run_unasked(capsys):
    Path("net.py").write_text(SOURCE)
    env, named = f"{PROBES}:Choice", {"encoder": "net.py:make"}
    train(env, "run", 600, "ppo", checkpoint_every=300, **named)
    shutil.copytree("run", "again", ignore=shutil.ignore_patterns("ppo-600"))
    for call in (lambda: train(env, "again", 600, "ppo"), lambda: tfddpg.load("run")):
        with pytest.raises(InputError, match=r"--set encoder=net\.py:make"):
            call()
    train(env, "again", 600, "ppo", **named)
    assert differences("run", "again") == []

    first, last = (tfddpg.load("run", n, models=named).policy.state().arrays for n in (300, 600))
    assert_array_equal(first["encoder/keras/frozen/0"], last["encoder/keras/frozen/0"])
    assert np.abs(first["encoder/keras/0"] - last["encoder/keras/0"]).max() > 1e-4
    with pytest.raises(SystemExit):
        main(["eval", "run", "--env", env, "--set", "encoder=net.py:make", "--json"])
    assert json.loads(capsys.readouterr().out)["mean_return"] > 0.8


def test_a_model_object_serves_critic_and_target_and_is_left_as_it_was():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(4)])
    before, config = (
        model.get_weights()[0],
        {"learning_starts": 0, "net_arch": [8], "eval_every": 0, "tau": 0.01},
    )
    tfddpg.train("sac", Choice, steps=20, dir="run", config=config, models={"encoder": model})
    online, target = (stored("run")[f"{p}/encoder/keras/0"] for p in ("policy", "weights/target"))
    assert 0 < np.abs(target - before).sum() < 0.2 * np.abs(online - before).sum()
    assert_array_equal(model.get_weights()[0], before)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"encoder": lambda: 3}, "should be a Keras model"),
        ({"encoder": lambda space: 3}, "function without arguments"),
        ({"encoder": lambda: keras.layers.Dense(1, dtype="float64")}, "must be float32"),
        ({"encodr": "a:b"}, "Did you mean encoder"),
        ({"encoder": "make"}, "file.py:function"),
        ({"encoder": lambda: keras.layers.Conv2D(1, 1)}, r"shape \['B', 1\]"),
    ],
)
def test_what_is_no_encoder_is_explained(models, message):
    with pytest.raises(InputError, match=message):
        tfddpg.train("ppo", Choice, models=models)

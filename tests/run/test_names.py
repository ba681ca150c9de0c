"""Names of tensors and of files say what they hold."""

from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import NO_UPDATES, untrained_run
from tfddpg.run.export.formats import runtime_of
from tfddpg.storage import ownership
from tfddpg.testing.probes import Walk
from tfddpg.testing.runs import train_briefly as train

NAMES = {"T": "T", "t": "t", "a b": "a_b_", "a_b": "a_b", "温": "u6e29", "湿": "u6e7f"}


class Room(gym.Env):
    observation_space = gym.spaces.Dict({key: gym.spaces.Box(-9, 9, (1,)) for key in NAMES})
    action_space = gym.spaces.Dict({key: gym.spaces.Box(0, 1, (1,)) for key in ("Pump", "pump")})


@pytest.mark.parametrize("kind", ["savedmodel", "onnx", "litert"])
def test_an_export_keeps_the_users_keys(kind):
    untrained_run("ddpg", Room, {"net_arch": [8]}, "run")
    tfddpg.export("run", kind, "file")
    seen = {key: np.float32([[value]]) for value, key in enumerate(NAMES)}
    got = runtime_of(kind, Path("file"))({f"observation_{NAMES[k]}": x for k, x in seen.items()})
    for key, action in tfddpg.load("run").predict(seen)[0].items():
        assert got[f"action_{key}"] == pytest.approx(action, abs=1e-6)


def test_a_name_of_another_format_is_refused_and_the_advice_works():
    train(Walk, "run", 30, **NO_UPDATES)
    for write, wrong, right in [
        (partial(tfddpg.report, "run"), "x.pdf", "x.html"),
        (partial(tfddpg.export, "run", "onnx"), "x.tflite", "x.onnx"),
        (lambda name: tfddpg.record("run", name, Walk, episodes=1), "x.csv", "x"),
        (lambda name: tfddpg.evaluate("run", Walk, trajectories=name), "x.XLSX", "x.csv"),
    ]:
        with pytest.raises(tfddpg.InputError, match=f"Write {right} instead"):
            write(wrong)
        assert not Path(wrong).exists()
        write(right)
        assert Path(right).exists()


def test_a_save_reads_no_more_manifests_as_more_are_kept(monkeypatch):
    reads, counts, read = [], [], ownership.read_manifest
    monkeypatch.setattr(
        ownership, "read_manifest", lambda path: (reads.append(path), read(path))[1]
    )
    config = {"checkpoint_every": 1, "keep_checkpoints": 20, **NO_UPDATES}
    train(Walk, "run", 30, "ddpg", lambda _: counts.append(len(reads)), **config)
    assert np.diff(counts).max() <= 3 and len(list(Path("run").glob("ddpg-*"))) == 20

import json
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

from tests.helpers import curves, events, train
from tests.probes import Faulty
from tfddpg.core.records import State
from tfddpg.storage.log import Log, read_curves


def test_the_curves_the_settings_and_the_graph_are_logged(run):
    found = curves(run)
    assert found.keys() - {"eval/shortest", "eval/longest"} == {
        *("reward", "living_time", "episode_length", "steps_per_second"),
        *("loss/actor", "loss/critic", "q/mean", "q/target"),
        *("eval/mean_return", "eval/std_return", "eval/length"),
    }
    assert [step for step, _ in found["eval/mean_return"]] == [100, 200, 300]
    assert [step for step, _ in found["loss/critic"]] == [100, 150, 200, 250, 300]
    assert sum(length for _, length in found["episode_length"]) == found["reward"][-1][0]
    (graph,) = [GraphDef.FromString(event.graph_def) for event in events(run) if event.graph_def]
    assert {"train_critic", "train_actor"} <= {node.name.split("/")[0] for node in graph.node}
    (text,) = [v.tensor for e in events(run) for v in e.summary.value if v.tag == "settings"]
    assert b"    batch_size = 32\n" in text.string_val[0]


def test_a_setting_cannot_break_out_of_its_code_block(tmp_path):
    log = Log(tmp_path / "log")
    log.open(0)
    log.settings(0, {"env": "x\n\n<img src=x> ![](y)"})
    text = events(tmp_path)[-1].summary.value[0].tensor.string_val[0].decode()
    assert text == '    env = "x\\n\\n<img src=x> ![](y)"'


def logged(log, *steps):
    log.open(steps[0] - 1)
    for step in steps:
        log.scalars(step, {"reward": -step})
    return log.state()


def test_a_log_in_any_ordinary_folder_is_cut_back_and_a_users_copies_are_left_alone(monkeypatch):
    folder = Path("work [old] ~ é 日本", "log").absolute()
    folder.parent.mkdir()
    log = Log(folder.relative_to(Path.cwd()))
    monkeypatch.chdir(folder.parent)
    state = logged(log, 1, 2)
    (name,) = state.meta
    copies = [name.replace(".tfddpg", f" {x}.tfddpg") for x in ("copy", "(1)", "- Copy")]
    for copy in [*copies, f"{name}.bak"]:
        shutil.copy(folder / name, folder / copy)
    log.scalars(3, {"reward": 99})
    logged(log, 4)
    log.restore(state)
    logged(log, 3)
    log.close()
    steps, _, values = read_curves(folder, ["reward"])["reward"]
    assert (steps.tolist(), values.tolist()) == ([1, 2, 3], [-1, -2, -3])
    log.restore(State())
    assert {path.name for path in folder.iterdir()} == {*copies, f"{name}.bak"}


def test_a_file_that_a_viewer_has_open_is_dropped_all_the_same():
    log = Log(Path("log"))
    (name,) = logged(log, 1).meta
    with Path("log", name).open("rb"):  # on Windows it now cannot be removed
        log.restore(State())
        assert read_curves(Path("log"), ["reward"]) == {}


@pytest.mark.extended
def test_tensorboard_shows_each_step_once_after_a_resume(tmp_path):
    run = "my run [1] é"
    settings = {"checkpoint_every": 100, "log_every": 10}
    with pytest.raises(ZeroDivisionError):
        train(lambda: Faulty("raise", at=175), run, 200, **settings)
    assert curves(run)["steps_per_second"][-1][0] == 170
    train(Faulty, run, 200, **settings)
    for points in curves(run).values():
        assert [step for step, _ in points] == sorted({step for step, _ in points})

    command = [sys.executable, "-m", "tensorboard.main", "--logdir", run, "--port", "0"]
    command += ["--host", "127.0.0.1", "--load_fast", "false"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            url = next(filter(None, found))[0]
            url += "/data/plugin/scalars/scalars?run=log&tag=steps_per_second"
            opener, points = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
            for _ in range(100):
                try:
                    points = json.load(opener.open(url))
                except OSError:
                    points = []
                if points and points[-1][1] == 200:
                    break
                time.sleep(0.3)
        finally:
            server.kill()
    assert [step for _, step, _ in points] == list(range(10, 201, 10))

"""The manual's code for trackers, against the real libraries, with nothing sent anywhere."""

import json
import re
import struct
from pathlib import Path

import pytest

import tfddpg
from tests.helpers import ROOT, curves
from tests.probes import Walk

pytestmark = pytest.mark.extended
SET_UP, WANDB, MLFLOW = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs" / "trackers.md").read_text(), re.DOTALL
)


@pytest.fixture(autouse=True)
def _short_and_local(monkeypatch, tmp_path):
    def briefly(algorithm, _, dir, real=tfddpg.train, **options):
        settings = {"net_arch": [4], "progress": False, "eval_episodes": 1, "preset": "none"}
        settings |= {"eval_every": 20, "log_every": 20}
        return real(algorithm, Walk, steps=60, dir=dir, config=settings, **options)

    monkeypatch.setattr(tfddpg, "train", briefly)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))


def wandb_history(file):
    """Its rows. The file is a LevelDB log: blocks of 32 KiB, with 7 bytes before each piece."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, record = file.read_bytes(), 7, b""
    while place < len(data):
        length, kind = struct.unpack_from("<HB", data, place + 4)
        record, place = record + data[place + 7 : place + 7 + length], place + 7 + length
        if -place % 2**15 < 7:
            place += -place % 2**15
        if kind in (1, 4):  # a whole record, or the last piece of one
            items, record = Record.FromString(record).history.item, b""
            yield {x.key or ".".join(x.nested_key): json.loads(x.value_json) for x in items}


def test_wandb_records_every_point_of_every_curve():
    import wandb

    try:
        exec(SET_UP + WANDB, {})
    finally:
        wandb.teardown()
        wandb.tensorboard.unpatch()
    (file,) = Path("wandb").glob("offline-run-*/*.wandb")
    rows, ours = list(wandb_history(file)), curves("runs/wandb")
    assert {"reward", "eval/mean_return", "steps_per_second"} <= ours.keys()
    for tag, points in ours.items():
        theirs = [x for row in rows if tag in row for x in (row["global_step"], row[tag])]
        assert theirs == pytest.approx([x for point in points for x in point]), tag


def test_mlflow_gets_the_curves_from_a_callback():
    exec(SET_UP + MLFLOW, names := {})
    run, ours = names["mlflow"].last_active_run(), curves("runs/mlflow")
    assert run.data.params["gamma"] == str(names["agent"].config.gamma)
    for tag in ("reward", "eval/mean_return", "steps_per_second"):
        history = names["mlflow"].MlflowClient().get_metric_history(run.info.run_id, tag)
        theirs = [x for point in history for x in (point.step, point.value)]
        assert theirs == pytest.approx([x for point in ours[tag] for x in point]), tag

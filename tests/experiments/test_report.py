import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from tests.helpers import curves, untrained_run
from tests.probes import Walk

HOSTILE = '=1+1"><img src=x onerror=alert(1)>'


def invented(folder, score, seed=0, **settings):
    """A run whose return rises evenly to `score` in 400 steps, with an hour's pause half-way."""
    Path(folder).parent.mkdir(exist_ok=True)
    untrained_run("ppo", Walk, {"seed": seed} | settings, folder)
    Path(folder, "log").mkdir()
    for number, times in enumerate([{0: 10, 100: 11, 200: 12}, {250: 3612, 400: 3615}]):
        with Path(folder, "log", f"events.out.tfevents.{number}.tfddpg").open("wb") as file:
            for step, time in times.items():
                point = {"tag": "eval/mean_return", "simple_value": score * step / 400}
                event = Event(step=step, wall_time=time, summary={"value": [point]})
                RecordWriter(file).write(event.SerializeToString())


def table(name):
    with Path("tables", f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def runs():
    for seed, score in enumerate([-100, 10, 20, 60, 900]):
        invented(f"fast/{seed}", score, seed, learning_rate=0.01)
        invented(f"slow/{seed}", -200 - seed, seed, learning_rate=0.001)


def test_groups_scores_curves_and_times_are_as_worked_out(runs, command):
    assert command("report", "fast", "slow", "--out", "page.html", "--csv", "tables")[0] == 0
    scores = [(r["group"], r["seeds"], float(r["interquartile mean"])) for r in table("scores")]
    assert scores == [("ppo learning_rate=0.01", "5", 30), ("ppo learning_rate=0.001", "5", -202)]
    (compared,) = table("comparisons")
    assert (compared["chance of a higher score"], compared["verdict"]) == ("1.0", "better")
    assert [list(row.items())[2:] for row in table("settings")] == [
        [("learning_rate", "0.01")],
        [("learning_rate", "0.001")],
    ]
    assert {(row["steps"], row["seconds"]) for row in table("runs")} == {("400.0", "5.0")}
    points = [r for r in table("curves") if r["axis"] == "steps" and r["group"].endswith("0.01")]
    assert len(points) == 60
    for point in points:
        assert float(point["interquartile mean"]) == pytest.approx(30 * float(point["x"]) / 400)


def test_a_real_run_is_scored_by_its_last_evaluation_and_one_seed_is_too_few(run, command):
    status, said, _ = command("report", run, "--out", "page.html", "--csv", "tables")
    assert status == 0 and "needs 5 in each group, but ddpg has 1" in said
    assert "too few seeds to tell" in Path("page.html").read_text()
    assert float(table("runs")[0]["score"]) == curves(run)["eval/mean_return"][-1][1]
    assert table("scores")[0]["95% from"] == ""


def test_names_and_settings_stay_text(command):
    invented(f"all/{HOSTILE}", 1, init_from=HOSTILE)
    invented("other", 2)
    group = '@1"><img src>=all'
    assert (
        command("report", "other", "--group", group, "--out", "p.html", "--csv", "tables")[0] == 0
    )
    page = Path("p.html").read_text()
    assert "<img src" not in page and page.count("&lt;img src") >= 4
    assert not re.findall(r'(?:src|href)="(?!data:)', page)
    (row, _) = table("settings")
    assert (row["group"], row["init_from"]) == (f"'{group[:-4]}", f"'{HOSTILE}")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_chromium_draws_the_plots_and_tables(runs, command, tmp_path):
    command("report", "slow", "--group", "<img src>=fast", "--out", "p.html")
    Path("probe.html").write_text(
        """<iframe src="p.html" width="400" onload="
        const page = this.contentDocument;
        document.title = JSON.stringify({
          drawn: [...page.images].map(image => image.naturalWidth > 0),
          tables: page.querySelectorAll('table').length,
          fits: page.documentElement.scrollWidth <= 400})"></iframe>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " user-data-dir=profile" + " no-sandbox" * (os.geteuid() == 0)
    shown = subprocess.run(
        ["chromium", *(f"--{flag}" for flag in flags.split()), (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    found = json.loads(re.search("<title>(.*)</title>", shown)[1])
    assert found == {"drawn": [True, True], "tables": 4, "fits": True}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("empty --out p.html", "no run at empty: it holds no checkpoint"),
        ("nowhere --out p.html", "no run at nowhere: no such folder"),
        ("--group both=mixed --out p.html", "both has runs of different environments"),
        ("--group both=judged --out p.html", "evaluated on Other-v0"),
        ("--group mixed --out p.html", "needs NAME=FOLDER"),
        ("mixed --out taken", "taken exists"),
        ("mixed --out p.html --csv taken", "taken exists"),
        ("--out p.html", "nothing to report"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(arguments, said, command):
    invented("mixed/a", 1)
    invented("mixed/b", 1, env_kwargs={"discrete": False})
    invented("judged/a", 1)
    invented("judged/b", 1, eval_env="Other-v0")
    Path("empty").mkdir()
    Path("taken").write_text("mine")
    status, _, error = command("report", *arguments.split())
    assert status == 2 and said in error
    assert Path("taken").read_text() == "mine" and not Path("p.html").exists()


@pytest.mark.parametrize(
    ("package", "arguments", "extra"),
    [
        ("matplotlib", "report run --out p.html", "plots"),
        ("optuna", "tune ppo", "tune"),
        ("tf2onnx", "export run --format onnx --out p.onnx", "export"),
        ("imageio", "eval run --video p.gif", "video"),
    ],
)
def test_a_missing_extra_is_named(package, arguments, extra, run, command, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    status, _, error = command(*arguments.split())
    assert status == 2 and f"[{extra}]" in error

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

import tfddpg
from tests.helpers import curves, untrained_run
from tests.probes import Walk
from tfddpg.experiments.report.curves import SCORES, group_curve
from tfddpg.experiments.report.runs import grouped
from tfddpg.storage.log import Log
from tfddpg.storage.manifest import MANIFEST, read_manifest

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


def logged(folder, points, seed=0, made="probe", **settings):
    """A run whose log has these values, by step and tag."""
    Path(folder).parent.mkdir(parents=True, exist_ok=True)
    untrained_run("ppo", Walk, {"seed": seed} | settings, folder)
    manifest = read_manifest(Path(folder, "ppo-0")).model_copy(update={"env_make_up": made})
    Path(folder, "ppo-0", MANIFEST).write_bytes(manifest.to_bytes())
    log = Log(Path(folder, "log"))
    log.open(0)
    for step, values in points.items():
        log.scalars(step, values)
    log.close()


def evaluations(*steps):
    return {step: {"eval/mean_return": step} for step in steps}


def table(name, folder="tables"):
    with Path(folder, f"{name}.csv").open(newline="", encoding="utf-8") as file:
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
    assert [float(point["x"]) for point in points] == [0, 100, 200, 250, 400]
    for point in points:
        assert float(point["interquartile mean"]) == pytest.approx(30 * float(point["x"]) / 400)


def test_a_real_run_is_scored_by_its_last_evaluation_and_one_seed_is_too_few(run, command):
    status, said, _ = command("report", run, "--out", "page.html", "--csv", "tables")
    assert status == 0 and "needs 5 in each group, but ddpg has 1" in said
    assert "too few seeds to tell" in Path("page.html").read_text("utf-8")
    assert float(table("runs")[0]["score"]) == curves(run)["eval/mean_return"][-1][1]
    assert table("scores")[0]["95% from"] == ""


def test_the_time_limit_is_not_shown_as_the_length_of_training():
    logged("a", evaluations(5000), made="Pendulum-v1, 200 steps")
    (row,) = tfddpg.report("a", "p.html").tables["scores"]
    page = Path("p.html").read_text("utf-8")
    assert ">Pendulum-v1</h2>" in page and "after 5,000 steps of training" in page
    assert "An episode has at most 200" in page and row["environment"] == "Pendulum-v1, 200 steps"


def test_an_argument_whose_name_ends_anothers_still_tells_tasks_apart():
    for g in (1, 2):
        logged(f"runs/{g}", evaluations(10), made="Drop, lag=3", env_kwargs={"g": [g]})
    found = [row["environment"] for row in tfddpg.report("runs", "p.html").tables["scores"]]
    assert found == ["Drop, lag=3, g=[1]", "Drop, lag=3, g=[2]"]


@pytest.mark.parametrize(("longer", "equal"), [(1024, "yes"), (2000, "no")])
def test_unequal_budgets_get_a_warning(longer, equal):
    logged("a", evaluations(500, 1000))
    logged("b", evaluations(500, longer), gamma=0.5)
    tables, cautions = tfddpg.report([], "p.html", groups={"a": "a", "b": "b"})
    assert tables["comparisons"][0]["equal steps"] == equal
    assert [row["most steps"] for row in tables["scores"]] == [1000, longer]
    assert any(f"a after 1,000; b after {longer:,}" in x for x in cautions) == (equal == "no")


def test_runs_with_no_span_in_common_have_no_curve_as_a_group():
    for seed, steps in enumerate([(100, 200), (300, 400), (300, 500)]):
        logged(f"runs/{seed}", evaluations(*steps), seed)
    tables, cautions = tfddpg.report("runs", "p.html")
    assert [row for row in tables["curves"] if row["axis"] == "steps"] == []
    assert [row["steps"] for row in tables["seed_curves"]] == [100, 200, 300, 400, 300, 500]
    assert any("ppo after 200 to 500" in caution for caution in cautions)


@given(st.lists(st.sets(st.integers(0, 300), min_size=1, max_size=90), min_size=1, max_size=6))
def test_a_groups_curve_has_points_only_at_measurements_that_every_run_spans(measured):
    each = [np.array([sorted(steps)] * 3, float) for steps in measured]
    x, middle = group_curve(each, 0, SCORES[1])
    first, last = max(map(min, measured)), min(map(max, measured))
    assert set(x) <= {step for steps in measured for step in steps if first <= step <= last}
    assert first > last or (x[0], x[-1]) == (first, last)
    assert middle.value == pytest.approx(x) and len(x) <= 60


def test_training_returns_success_rates_and_each_seed_are_in_the_page_and_the_files():
    for seed, rate in enumerate([0.25, 0.75, 1.0]):
        points = {n: {"reward": n + seed, "rollout/success_rate": n / 40} for n in range(1, 21)}
        points[20] |= {"eval/mean_return": 7, "eval/success_rate": rate}
        logged(f"runs/{seed}", points, seed)
    logged("plain", evaluations(20), gamma=0.5)
    tfddpg.report("plain", "p.html", groups={"ours": "runs"}, csv="tables")

    def column(name, key, **wanted):
        rows = [row for row in table(name) if wanted.items() <= row.items()]
        return [float(row[key]) if row[key] else None for row in rows]

    means_of_two = [1, *(n - 0.5 for n in range(2, 21))]
    assert column("seed_curves", "value", measure="training return", seed="0") == means_of_two
    assert column(
        "other_curves", "interquartile mean", measure="training return", axis="steps"
    ) == [mean + 1 for mean in means_of_two]
    assert column("curves", "interquartile mean", axis="steps") == [7, 20]
    assert column("runs", "evaluation success rate") == [0.25, 0.75, 1, None]
    assert column("success", "mean") == pytest.approx([2 / 3, 0.5])
    assert (column("success", "95% from"), column("success", "95% to")) == ([0, 0.5], [1, 0.5])
    assert re.findall('alt="([^"]*) against steps', Path("p.html").read_text("utf-8")) == [
        "training return",  # each run has evaluated only once
        "training success rate",
    ]


def test_a_users_copies_are_neither_runs_nor_checkpoints(run, capsys):
    shutil.copytree(run, "runs/a")
    shutil.copytree(run, "runs/a copy")
    shutil.copytree(run, "runs/a/backup-whole")
    for place in ("runs/a/backup-20260101", "runs/ddpg-100"):
        shutil.copytree(run / "ddpg-100", place)
    tables, cautions = tfddpg.report("runs", "p.html")
    assert [(Path(row["run"]), row["steps"]) for row in tables["runs"]] == [(Path("runs/a"), 300)]
    assert "a copy is left out" in capsys.readouterr().err
    assert not any("unfinished" in caution for caution in cautions)


def test_any_ordinary_path_is_read_and_written(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    home = "work [old] é 日本"
    logged(f"{home}/run [1]", evaluations(10))
    tfddpg.report(f"~/{home}", f"~/{home}/p [1].html", csv=f"~/{home}/t [1]")
    assert table("runs", f"{home}/t [1]")[0]["run"] == str(tmp_path / home / "run [1]")
    assert home in Path(home, "p [1].html").read_text("utf-8")


def test_names_and_settings_stay_text(command):
    invented(f"all/{HOSTILE}", 1, init_from=HOSTILE)
    invented("other", 2)
    group = '@1"><img src>=all'
    assert (
        command("report", "other", "--group", group, "--out", "p.html", "--csv", "tables")[0] == 0
    )
    page = Path("p.html").read_text("utf-8")
    assert "<img src" not in page and page.count("&lt;img src") >= 4
    assert not re.findall(r'(?:src|href)="(?!data:|#s)', page)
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
    flags += " user-data-dir=profile" + " no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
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
        ("--group mixed --out p.html", "needs NAME=FOLDER"),
        ("mixed --out taken", "taken exists"),
        ("mixed --out p.html --csv taken", "taken exists"),
        ("mixed --out p.html --csv p.html", "Give two names"),
        ("~mixed/a --out p.html", "no user's home folder"),
        ("mixed --out ~tables/p.html", "no user's home folder"),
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


def test_a_named_group_is_shown_in_each_of_its_tasks():
    for seed, made in enumerate(["one", "one", "two"]):
        logged(f"ours/{seed}", evaluations(10, 20), seed, made)
    groups = grouped([], {"ours": ["ours"]})
    assert [(x.name, [len(g.runs) for g in own]) for x, own in groups.items()] == [
        ("one", [2]),
        ("two", [1]),
    ]

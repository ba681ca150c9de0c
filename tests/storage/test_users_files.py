"""What users copy or put into a run's folder is neither read as ours nor removed."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.helpers import curves, differences, files_of, flip, train
from tests.probes import Walk
from tfddpg import InputError
from tfddpg.core.records import State
from tfddpg.storage import files, ownership
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import RunFolder
from tfddpg.storage.run_writer import RunWriter

COPIES = "backup-20261227", "ddpg-20261227", "ddpg-100 - Copy", "ddpg-0100", "best-2", "ddpg-400"
NOTES = "notes.txt", "ddpg-100/policy/model.pb", "best/policy.onnx", "log/a.csv", "replay/a.txt"


def clutter(run):
    """Add copies and files of the user's, and give their content."""
    before = files_of(run)
    for name in COPIES:
        shutil.copytree(run / ("best" if "best" in name else "ddpg-100"), run / name)
    for name in NOTES:
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(name)
    return {path: data for path, data in files_of(run).items() if path not in before}


class Saver:
    """Writes checkpoints of the run, with no training."""

    def __init__(self, run, **options):
        stored = RunFolder(run).newest()
        self.identity = Identity(**stored.manifest.model_dump())
        self.states, self.writer = stored.states, RunWriter(RunFolder(run), **options)

    def save(self, step, *chunks):
        rows = {name: lambda: {"x": np.full(2, step)} for name in chunks}
        self.writer.save(self.identity, step, self.states | {"replay": State(chunks=rows)}, keep=1)

    def save_best(self):
        self.writer.save_best(self.identity, 1, {"policy": self.states["policy"]}, 9.0)


def test_copies_are_not_read_and_nothing_of_the_users_is_pruned_or_replaced(run, capsys):
    theirs = clutter(run)
    flip(shutil.copytree(run / "ddpg-100", run / "broken-999") / "manifest.json")
    assert list(RunFolder(run).checkpoints()) == [100, 200, 300]
    saver = Saver(run)
    saver.save(400)
    saver.save(500)
    saver.save_best()
    saver.writer.close()
    assert "is now ddpg-400.kept" in capsys.readouterr().err
    (run / "ddpg-400.kept").rename(run / "ddpg-400")
    assert theirs.items() <= files_of(run).items() and (run / "broken-999").is_dir()
    assert list(RunFolder(run).checkpoints()) == [500]
    assert os.listdir(run / "ddpg-100") == ["policy"] and not (run / "ddpg-200").exists()
    assert sorted(os.listdir(run / "best")) == [
        "manifest.json",
        "policy.onnx",
        "policy.safetensors",
    ]


def test_a_checkpoint_of_another_seed_is_not_taken_for_this_runs(run):
    saver = Saver(shutil.copytree(run, "other"))
    saver.identity.config["seed"] = 5
    saver.save(900)
    saver.writer.close()
    shutil.copytree("other/ddpg-900", run / "ddpg-900")
    assert RunFolder(run).newest().manifest.time_step == 300


def test_a_copy_keeps_its_chunks_and_a_copy_of_a_chunk_stays(run):
    saver = Saver(run)
    saver.save(400, "rows-0-9")
    shutil.copytree(run / "ddpg-400", run / "backup")
    saver.save(500, "rows-9-18")
    [chunk] = (run / "replay").glob("rows-9-*")
    copies = [f"old-{chunk.name}", f"Copy of {chunk.name}", f"{chunk.name}.bak"]
    for name in copies:
        shutil.copy(chunk, chunk.with_name(name))
    saver.save(600, "rows-18-27")
    saver.writer.close()
    left = set(os.listdir(run / "replay"))
    assert left >= set(copies)
    assert sorted(name.split("-")[1] for name in left - set(copies)) == ["0", "18"]


@given(st.integers(0, 10**9), st.sampled_from(["old-{}", "{} - Copy", "{} (1)", "{}-2", "x{}"]))
def test_no_usual_name_for_a_copy_of_a_chunk_counts_as_ours(start, form):
    stem = f"rows-{start}-{start + 9}-0123456789abcdef"
    names = [f"{stem}.safetensors", f"{form.format(stem)}.safetensors"]
    assert ownership.own_chunks(names, []) == {names[0]}


def test_a_crash_while_the_best_policy_is_replaced_loses_no_file_of_the_users(run, monkeypatch):
    (run / "best" / "policy.onnx").write_text("mine")
    saver = Saver(run)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(files, "_retire", lambda *_: 1 / 0)
        saver.save_best()
    saver.writer.restore(RunFolder(run).newest(), {})
    saver.writer.close()
    assert (run / "best" / "policy.onnx").read_text() == "mine" and not list(run.glob(".tfddpg*"))


def test_an_old_checkpoint_that_is_in_use_is_removed_at_a_later_save(run, monkeypatch, capsys):
    def in_use(path):
        raise PermissionError(13, "Access is denied", str(path))

    saver = Saver(run)
    with monkeypatch.context() as patch:
        patch.setattr(ownership, "remove_folder", in_use)
        saver.save(400)
    assert "ddpg-100 yet" in capsys.readouterr().err
    saver.save(500)
    saver.writer.close()
    assert list(RunFolder(run).checkpoints()) == [500]


def test_the_advice_for_a_renamed_checkpoint_works(run):
    shutil.copytree(run / "ddpg-300", "kept/final")
    for place in ("kept", "kept/final"):
        with pytest.raises(InputError, match=r"copy of .* checkpoint.* ddpg-300"):
            RunFolder(place).newest()
    os.rename("kept/final", "kept/ddpg-300")
    assert RunFolder("kept").newest().manifest.time_step == 300


def test_overwrite_gives_a_fresh_run_and_removes_only_what_we_wrote(run):
    theirs = clutter(run)
    shutil.copytree(run / "ddpg-200", run / "ddpg-350.damaged")
    settings = {"seed": 1, "learning_starts": 1000, "log_every": 10}
    train(Walk, "fresh", 20, **settings)
    config = json.loads(Path("fresh/config.json").read_text())["config"]
    tfddpg.train("ddpg", Walk, dir=run, config=config, overwrite=True)
    assert differences(run, "fresh") == [] and theirs.items() <= files_of(run).items()
    ours = {path for path in files_of(run).keys() - theirs.keys() if path.parts[0] != "log"}
    assert ours == {path for path in files_of("fresh") if path.parts[0] != "log"}
    (run / "log" / "a.csv").unlink()
    assert [step for step, _ in curves(run)["steps_per_second"]] == [10, 20]


@pytest.mark.parametrize(
    "wrong",
    [
        {"config": {"gamma": 2}},
        {"env": "CartPole-v1"},
        {"config": {"device": "tpu:7"}},
        {"overwrite": "no"},
    ],
)
def test_overwrite_removes_nothing_until_the_input_has_been_checked(run, wrong):
    before = files_of(run)
    with pytest.raises(InputError):
        tfddpg.train("ddpg", **{"env": Walk, "dir": run, "overwrite": True} | wrong)
    assert files_of(run) == before


def test_overwrite_keeps_the_runs_environment_and_somebody_elses_config_file(run):
    with pytest.raises(InputError, match=r"Pass it again: .* --overwrite --env"):
        tfddpg.train("ddpg", dir=run, overwrite=True)
    Path("config.json").write_text('{"env": "mine"}')
    with pytest.raises(InputError, match=r"config\.json that tfddpg did not write"):
        tfddpg.train("ddpg", Walk, dir=".", overwrite=True)


def test_a_simulator_that_changes_directory_moves_neither_the_run_nor_the_caller(tmp_path):
    Path("simulator").mkdir()
    Path("task.py").write_text(
        "import os, gymnasium\n"
        "def make():\n"
        f"    os.chdir({str(tmp_path / 'simulator')!r})\n"
        "    return gymnasium.make('Pendulum-v1')\n"
    )
    for steps in (4, 8):
        train("task.py:make", "my runs/[a]", steps, num_envs=2, subprocesses=2, learning_starts=99)
        assert max(RunFolder("my runs/[a]").checkpoints()) >= steps
    assert Path.cwd() == tmp_path and os.listdir("simulator") == []

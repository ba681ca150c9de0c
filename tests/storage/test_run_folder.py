"""Damage, interrupted writes, locks and foreign folders."""

import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tfddpg
from tests.helpers import differences, files_of, flip, train
from tests.probes import Walk
from tfddpg import InputError, RunError
from tfddpg.core.records import State
from tfddpg.data import ring
from tfddpg.storage import files, manifest, ownership
from tfddpg.storage.run_folder import RunFolder, default_folder
from tfddpg.storage.run_writer import RunWriter

DAMAGE = {
    "flipped": lambda path: flip(path, path.stat().st_size // 2),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damaged_file_of_the_newest_checkpoint_falls_back_with_a_warning(run, damage, capsys):
    paths = list((run / "ddpg-300").iterdir())
    assert len(paths) == 9
    for path in paths:
        whole = path.read_bytes()
        DAMAGE[damage](path)
        assert RunFolder(run).newest().manifest.time_step == 200
        assert f"ddpg-300: {path.name}" in capsys.readouterr().err
        path.write_bytes(whole)


def test_a_run_resumes_exactly_from_the_one_before_and_keeps_the_damaged_one(run):
    shutil.copytree(run, "whole")
    flip(run / "ddpg-300" / "replay.safetensors")
    tfddpg.train("ddpg", Walk, dir=run)
    assert differences(run, "whole") == []
    assert (run / "ddpg-300.damaged").is_dir()


def test_with_no_whole_checkpoint_nothing_is_touched(run):
    for path in run.glob("ddpg-*/policy.safetensors"):
        flip(path)
    before = files_of(run)
    with pytest.raises(InputError, match=r"No checkpoint .* is whole.*--checkpoint best.*--dir"):
        train(Walk, run, 400)
    assert files_of(run) == before
    for path in run.glob("ddpg-*"):
        shutil.rmtree(path)
    with pytest.raises(InputError, match="no checkpoint to resume from"):
        train(Walk, run, 400)
    assert tfddpg.load(run, "best").time_step > 0


def test_a_chunk_is_written_ahead_once_and_a_checkpoint_replaces_it_if_lost(run, tmp_path):
    named = RunFolder(run).newest().manifest.model_dump(include=set(manifest.Identity.model_fields))
    identity, fetched = manifest.Identity(**named), []

    def chunks(*names):
        return {name: lambda name=name: fetched.append(name) or {"x": np.ones(2)} for name in names}

    writer = RunWriter(RunFolder(tmp_path / "other"))
    for names in ["replay/a"], ["replay/a"], ["replay/a", "replay/b"]:
        writer.write_ahead(chunks(*names))
    assert fetched == ["replay/a", "replay/b"]
    next((tmp_path / "other" / "replay").glob("a-*")).unlink()
    writer.save(identity, 1, {"policy": State(), "replay": State(chunks=chunks("a", "b"))}, keep=1)
    writer.close()
    assert fetched[2:] == ["a"]
    assert RunFolder(tmp_path / "other").newest().states["replay"].chunks["a"]()["x"].sum() == 2


def test_chunks_are_shared_pruned_and_verified(tmp_path, monkeypatch):
    monkeypatch.setattr(ring, "CHUNK_BYTES", 19 * 20)  # 20 rows
    settings = {"buffer_size": 50, "checkpoint_every": 20, "keep_checkpoints": 2}
    train(Walk, "unbroken", 200, **settings)
    train(Walk, "run", 130, **settings)
    train(Walk, "run", 200, **settings)
    assert list(RunFolder("run").checkpoints()) == [180, 200]
    chunks = sorted((tmp_path / "run" / "replay").iterdir())
    assert [path.name.split("-")[1] for path in chunks] == ["120", "140", "160", "180"]
    assert [name for name in differences("unbroken", "run") if "rows-" not in name] == []

    flip(chunks[2])
    before = files_of("run")
    with pytest.raises(InputError, match=r"replay .* is damaged.*--init-from"):
        train(Walk, "run", 300, **settings)
    assert files_of("run") == before


class Crash(BaseException):
    pass


def test_a_crash_at_any_call_of_a_save_leaves_the_old_or_the_new_state(run, monkeypatch):
    checkpoint = RunFolder(run).newest()
    identity = manifest.Identity(**checkpoint.manifest.model_dump())
    marked = State({"new": np.ones(1)}, {}, {"rows-0-1": lambda: {"start": np.zeros(1)}})
    budget = [0]

    def crashing(real):
        def call(*arguments, **options):
            budget[0] -= 1
            if budget[0] == 0:
                raise Crash
            return real(*arguments, **options)

        return call

    for name in ("fsync", "rename", "replace", "unlink", "rmdir"):
        monkeypatch.setattr(os, name, crashing(getattr(os, name)))
    outcomes = []
    while budget[0] <= 0:
        copy = shutil.copytree(run, f"copy{len(outcomes)}")
        writer, budget[0] = RunWriter(RunFolder(copy)), len(outcomes) + 1
        try:  # it replaces the checkpoint of the same step, and prunes the rest
            writer.save(identity, 300, checkpoint.states | {"replay": marked}, keep=1)
        except Crash:
            budget[0] = 0
        found = RunFolder(copy).newest()
        assert found.manifest.time_step == 300
        outcomes.append([fetch() for fetch in found.states["replay"].chunks.values()] != [])
        left, budget[0] = budget[0], -1
        files.finish_interrupted_writes(RunFolder(copy).path, ownership.own_files)
        assert RunFolder(copy).newest().manifest == found.manifest
        assert not list(RunFolder(copy).path.glob(".tfddpg-*"))
        budget[0] = left
        writer.close()
    assert len(outcomes) > 20 and outcomes == sorted(outcomes) and len(set(outcomes)) == 2


def test_a_full_disk_is_a_clear_error_and_loses_nothing(run, monkeypatch):
    def full(path, data):
        if path.name == "replay.safetensors":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        path.write_bytes(data)

    monkeypatch.setattr(files, "write_synced", full)
    with pytest.raises(RunError, match=r"No space left.*last good checkpoint is .*ddpg-300"):
        train(Walk, run, 400)
    assert list(RunFolder(run).checkpoints()) == [100, 200, 300]


def rewrite(path, **changes):
    data = json.loads(path.read_text()) | changes
    del data["sha256"]
    path.write_text(json.dumps(data | {"sha256": manifest._digest(data)}))


def test_a_newer_format_is_not_taken_for_damage(run):
    rewrite(run / "ddpg-300" / "manifest.json", format_version=99)
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        tfddpg.load(run)


def test_a_manifest_cannot_name_code_or_files_elsewhere(run, tmp_path):
    path = run / "ddpg-300" / "manifest.json"
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    for env in ("trap.py:make", "trap:Pendulum-v1"):
        rewrite(path, env=env, env_typed=env)
        with pytest.raises(InputError, match=f"Pass it again: tfddpg train .* --env {env}"):
            tfddpg.train("ddpg", dir=run, steps=400)
    rewrite(shutil.copytree(path.parent, tmp_path / "other/trap-300") / path.name, algorithm="trap")
    with pytest.raises(InputError, match="runs only when you name it"):
        tfddpg.load("other")
    assert not (tmp_path / "sprung").exists()
    parts = json.loads(path.read_text())["parts"]
    parts["policy"]["file"] = "../ddpg-300/policy.safetensors"
    rewrite(path, parts=parts)
    with pytest.raises(InputError, match="not a valid manifest"):
        tfddpg.load(run, 300)


def test_a_second_process_is_refused_and_a_dead_ones_lock_never_blocks(run):
    code = "import sys, pathlib; from tfddpg.storage.lock import Lock;"
    code += "Lock(pathlib.Path(sys.argv[1])); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, run], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="another process"):
            train(Walk, run, 300)
        assert tfddpg.load(run).time_step == 300
        holder.kill()
    writer = RunWriter(RunFolder(run))
    with pytest.raises(InputError, match="this process"):
        train(Walk, run, 300)
    writer.close()


def test_somebody_elses_files_are_neither_overwritten_nor_pruned(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(InputError, match=r"holds config\.json"):
        train(Walk, tmp_path, 20)
    (tmp_path / "data-1").mkdir()
    (tmp_path / "config.json").rename(tmp_path / "data-1" / "manifest.json")
    train(Walk, tmp_path, 20, keep_checkpoints=1)
    assert (tmp_path / "data-1" / "manifest.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("env", "name"),
    [("ALE/Pong-v5", "ALE-Pong-v5"), ("task.py:make", "task-make"), ("../../$(x) y", "x-y")],
)
def test_an_environments_name_stays_inside_the_default_folder(env, name):
    assert default_folder("ddpg", env, 3).parts == ("models_ddpg", f"{name}-seed3")

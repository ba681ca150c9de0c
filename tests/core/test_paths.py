import os
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfddpg import InputError
from tfddpg.core import paths, text
from tfddpg.core.paths import shown, user_path
from tfddpg.run import own_code


def test_a_path_holds_when_the_working_directory_changes(tmp_path):
    path = user_path("my runs/[a]")
    os.mkdir("simulator")
    os.chdir("simulator")
    assert path == tmp_path / "my runs" / "[a]" and shown(path) == str(path)


def test_the_home_shorthand_is_expanded_and_a_mistyped_one_is_refused():
    assert user_path("~/runs") == Path.home() / "runs"
    with pytest.raises(InputError, match=r"Write ~.runs.a for"):
        user_path("~runs/a")
    assert user_path("./~runs") == Path.cwd() / "~runs"


@pytest.mark.parametrize("given", [3, None, "a\0b"])
def test_what_is_no_path_is_refused(given):
    with pytest.raises(InputError, match="Expected a path"):
        user_path(given)


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.text("a ~-[*é", min_size=1, max_size=3), min_size=1, max_size=3))
def test_a_path_that_is_shown_can_be_typed_back(parts):
    path = Path.cwd().joinpath(*parts)
    assert user_path(shown(path)) == path


def test_a_command_is_quoted_for_the_systems_own_shell(monkeypatch):
    words = "runs\\a", "my runs\\", "a&b", 'x=["y"]'
    monkeypatch.setattr(paths, "sys", SimpleNamespace(platform="win32"))
    assert paths.quoted(*words) == r'''runs\a "my runs\\" "a&b" "x=[""y""]"'''
    monkeypatch.setattr(paths, "sys", SimpleNamespace(platform="linux"))
    assert shlex.split(paths.quoted(*words)) == list(words)


def test_a_name_that_windows_keeps_for_a_device_is_changed_there(monkeypatch):
    monkeypatch.setattr(text, "sys", SimpleNamespace(platform="win32"))
    assert [*map(text.as_file_name, ["aux", "NUL.v1", "auxin"])] == ["_aux", "_NUL.v1", "auxin"]


def test_a_run_on_windows_stores_its_references_with_slashes(monkeypatch):
    monkeypatch.setattr(own_code, "os", SimpleNamespace(sep="\\"))
    given = [r"envs\a.py:A", {r"C:\b.py:B": {"pattern": r"\d"}}]
    assert own_code.with_slashes(given) == ["envs/a.py:A", {"C:/b.py:B": {"pattern": r"\d"}}]

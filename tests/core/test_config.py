import codecs
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfddpg import DDPGConfig, InputError
from tfddpg.core.config_file import read_assignments, read_config
from tfddpg.core.settings import merge

TEXTS = {
    "json": '{\n"learning_rate": 1e-3,\n"net_arch": [8, 8],\n"env_kwargs": {"g": 1e1}\n}\n',
    "yaml": "# mine\nlearning_rate: 1e-3\nnet_arch: [8, 8]\nenv_kwargs:\n  g: 1e1\n",
    "toml": "learning_rate = 1e-3\nnet_arch = [8, 8]\n[env_kwargs]\ng = 1e1\n",
}


def read(tmp_path, kind, data):
    path = tmp_path / f"settings.{kind}"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_config(path)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_read_alike_however_they_were_saved(tmp_path, kind, encoding, newline):
    got = read(tmp_path, kind, TEXTS[kind].replace("\n", newline).encode(encoding))
    assert got == {"learning_rate": 0.001, "net_arch": [8, 8], "env_kwargs": {"g": 10.0}}


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))
REFUSED = {
    "large": ("json", " " * 1_000_001, "over 1 MB"),
    "deep-json": ("json", "[" * 400_000, "nested"),
    "deep-yaml": ("yaml", "a: " + "[" * 400_000, "nested"),
    "deep-toml": ("toml", "a = " + "[" * 400_000, "nested"),
    "dotted-toml": ("toml", "a" + ".a" * 400_000 + " = 1", "nested"),
    "dotted-name": ("json", '{"' + "a." * 5000 + 'a": 1}', "nested"),
    "aliases": ("yaml", BOMB, "nested|more than"),
    "cycle": ("yaml", "a: &a [*a]", "nested|recursive"),
    "code": ("yaml", "a: !!python/object/apply:os.getcwd []", "no YAML tags"),
    "twice-yaml": ("yaml", "gamma: 1\ngamma: 0", "set twice"),
    "twice-json": ("json", '{"gamma": 1, "gamma": 0}', "set twice"),
    "list": ("json", "[1]", "should map setting names"),
    "syntax": ("yaml", "a: 1\nb: [", "line 2"),
    "binary": ("json", codecs.BOM_UTF8 + b"\xff", "UTF-8"),
    "extension": ("ini", "", "must end in"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_files_are_refused_at_once(tmp_path, case):
    kind, data, message = REFUSED[case]
    began = time.process_time()
    with pytest.raises(InputError, match=message):
        read(tmp_path, kind, data)
    assert time.process_time() - began < 5


@given(st.sampled_from(list(TEXTS)), st.text("ab:=[]{},\"'&*!<-. \n1e", max_size=30))
def test_any_text_gives_settings_or_an_input_error(tmp_path_factory, kind, text):
    try:
        assert isinstance(read(tmp_path_factory.getbasetemp(), kind, text), dict)
    except InputError as error:
        assert "settings." in str(error)


def test_an_empty_file_is_mentioned(tmp_path, capsys):
    assert read(tmp_path, "yaml", "") == {}
    assert "holds no settings" in capsys.readouterr().err


def test_assignments_are_read_as_people_mean_them():
    texts = ["a=1e-3", "b=010", "c=1:30", "d=[1, 2]", "e=None", "f.g=off", "f.h=x # y", "i='7'"]
    assert read_assignments(texts) == {
        "a": 0.001,
        "b": 10,
        "c": "1:30",
        "d": [1, 2],
        "e": None,
        "i": "7",
        "f": {"g": False, "h": "x # y"},
    }
    assert DDPGConfig(**read_assignments(["net_arch=8,4", "steps=1e4"])).net_arch == (8, 4)
    with pytest.raises(InputError, match="NAME=VALUE"):
        read_assignments(["gamma"])


def test_merging_keeps_siblings_and_leaves_its_inputs_alone():
    first = {"env_kwargs": {"a": 1, "b": 2}}
    assert merge(first, {"env_kwargs.b": 3}) == {"env_kwargs": {"a": 1, "b": 3}}
    assert first == {"env_kwargs": {"a": 1, "b": 2}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learnin_rate": 1}, "Did you mean learning_rate"),
        ({"lr": 1}, "Did you mean learning_rate"),
        ({"resize": 16}, "more values, with commas"),
        ({"gamma": 1.5}, "gamma: input should be less than or equal to 1, but got 1.5"),
        ({"tau": float("nan")}, "tau"),
        ({"batch_size": True}, "batch_size"),
        ({"net_arch": [8, 0]}, "net_arch"),
        ({"env_kwargs": {"f": print}}, "env_kwargs"),
        ({"buffer_size": 5, "train_freq": 10}, "one round"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        DDPGConfig(**settings)

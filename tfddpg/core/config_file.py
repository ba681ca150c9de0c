"""Reading settings from JSON, YAML and TOML files, and from `NAME=VALUE` text."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.settings import merge

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_ITEMS = 20_000

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_TOO_MANY = f"it holds more than {MAX_ITEMS:,} values"
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The settings in a file, by its extension."""
    path = Path(path)
    parsers = {".json": _parse_json, ".yaml": _parse_yaml, ".yml": _parse_yaml}
    parse = {**parsers, ".toml": _parse_toml}.get(path.suffix.lower())
    if parse is None:
        raise InputError(f"A config file must end in .json, .yaml, .yml or .toml, but got {path}.")
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise ValueError("it is over 1 MB, and settings take a few hundred bytes")
        text = _decode(raw)
        data = parse(text) if text.strip() else None
        _check_size(data)
    except OSError as error:
        raise InputError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"Cannot read the config file {path}: {_TOO_DEEP}.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the config file {path}: {_one_line(error)}.") from None
    if data is not None and not isinstance(data, dict):
        raise InputError(f"{path} should map setting names to values, but holds {brief(data)}.")
    if not data:
        notice(f"the config file {path} holds no settings.")
    for name in data or {}:
        _check_name(str(name))
    return data or {}


def read_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """The settings in `NAME=VALUE` texts. A value is read as in YAML."""
    layers = []
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(
                f"--set needs NAME=VALUE, as in gamma=0.9, but got {brief(assignment)}."
            )
        _check_name(name)
        try:
            structured = text.lstrip().startswith(("[", "{", '"', "'"))
            value = _parse_yaml(text) if structured else _parse_scalar(text.strip())
            _check_size(value)
        except (ValueError, yaml.YAMLError) as error:
            raise InputError(
                f"Cannot read --set {brief(assignment)}: {_one_line(error)}."
            ) from None
        layers.append({name.strip(): value})
    return merge(*layers)


def _check_name(name: str) -> None:
    if name.count(".") > MAX_DEPTH:
        raise InputError(f"Cannot read the setting {brief(name)}: {_TOO_DEEP}.")


def _one_line(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{error.problem} (line {error.problem_mark.line + 1})"
    return " ".join(str(error).split())


def _decode(raw: bytes) -> str:
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)), "utf-8-sig")
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _check_size(data: Any) -> None:
    """Bound the data as YAML's aliases expand it, which also catches cycles."""
    pending, seen = [(data, 0)], 0
    while pending:
        value, depth = pending.pop()
        seen += 1
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if seen > MAX_ITEMS:
            raise ValueError(_TOO_MANY)
        if isinstance(value, dict | list | tuple):
            inner = value.values() if isinstance(value, dict) else value
            pending += [(item, depth + 1) for item in inner]


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{brief(key)} is set twice; keep one")
        mapping[key] = value
    return mapping


def _parse_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _parse_toml(text: str) -> Any:
    # The parser's time is quadratic in the length of a dotted key.
    if re.search(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}""", text):
        raise ValueError(_TOO_DEEP)
    return tomllib.loads(text)


_INTEGER = re.compile(r"[-+]?\d[\d_]*$")
_FLOAT = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$")
_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null"]),
    **dict.fromkeys(["true", "yes", "on"], True),
    **dict.fromkeys(["false", "no", "off"], False),
}


def _parse_scalar(text: str) -> Any:
    """Unquoted text as people mean it: `1e-3` is a number, `010` is ten, `1:30` is text."""
    if text == "None":
        return None
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.match(text):
        return int(text)
    return float(text) if _FLOAT.match(text) else text


class _Loader(yaml.SafeLoader):
    """Safe YAML whose unquoted values go through `_parse_scalar`, with no repeated keys."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0]:
            return "!plain"
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        if any(not isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise ValueError("a setting's name should be plain text")
        own = _without_repeats(
            [(key.value, self.construct_object(value, deep=True)) for key, value in node.value]
        )
        bases = own.pop("<<", [])
        merged: dict[Any, Any] = {}
        for base in reversed(bases if isinstance(bases, list) else [bases]):
            if not isinstance(base, dict):
                raise ValueError("`<<` should merge a mapping")
            merged |= base
        return merged | own


_Loader.add_constructor("!plain", lambda _, node: _parse_scalar(node.value))


def _parse_yaml(text: str) -> Any:
    depth = 0
    for count, event in enumerate(yaml.parse(text, _Loader)):  # a stream: it stops early
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if getattr(event, "tag", None):
            raise ValueError("settings need no YAML tags (such as !!str); remove them")
        if count > MAX_ITEMS:
            raise ValueError(_TOO_MANY)
    return yaml.load(text, _Loader)

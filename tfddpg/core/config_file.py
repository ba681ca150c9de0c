"""Reading settings from JSON, YAML and TOML files, and from `NAME=VALUE` text."""

import io
import json
import math
import os
import re
import tomllib
from collections.abc import Iterable
from typing import Any

import yaml

from tfddpg.core.arguments import ARGUMENT_SETTINGS
from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.numbers import SPLIT_NUMBER, MaybeThousands, one_or_several, read_float
from tfddpg.core.paths import shown, user_path
from tfddpg.core.settings import merge

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_ITEMS = 20_000

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_TOO_MANY = f"it holds more than {MAX_ITEMS:,} values"


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The settings in a file, by its extension."""
    whole = user_path(path)
    path = shown(whole)
    parsers = {".json": _parse_json, ".yaml": _parse_yaml, ".yml": _parse_yaml}
    parse = {**parsers, ".toml": _parse_toml}.get(whole.suffix.lower())
    if parse is None:
        raise InputError(f"A config file must end in .json, .yaml, .yml or .toml, but got {path}.")
    text = ""
    try:
        with whole.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise ValueError("it is over 1 MB, and settings take a few hundred bytes")
        text = io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
        data = parse(text) if text.strip() else None
        _check_size(data)
        data = _settings(data) if isinstance(data, dict) else data
    except UnicodeDecodeError as error:
        raise InputError(
            f"Cannot read the config file {path}: byte {error.start} is not text. Save it as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"Cannot read the config file {path}: {_TOO_DEEP}.") from None
    except (ValueError, yaml.YAMLError) as error:
        problem = _one_line(error)
        raise InputError(
            f"Cannot read the config file {path}: {problem}.{_culprit(problem, text)}"
        ) from None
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
            value = _parse_yaml(text) if structured else _Unquoted(text.strip())
            _check_size(value)
            layers.append(_settings({name.strip(): value}))
        except (ValueError, yaml.YAMLError) as error:
            raise InputError(
                f"Cannot read --set {brief(assignment)}: {_one_line(error)}."
            ) from None
    return merge(*layers)


def _check_name(name: str) -> None:
    if name.count(".") > MAX_DEPTH:
        raise InputError(f"Cannot read the setting {brief(name)}: {_TOO_DEEP}.")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def _culprit(problem: str, text: str) -> str:
    """A sentence that shows the line that a parser stopped at, or a likely cause before it."""
    if not (found := re.search(r"\bline (\d+)", problem)):
        return ""
    lines = text.split("\n")[: int(found[1])]
    for number, line in enumerate(lines, 1):
        if "\xa0" in line.partition("#")[0]:
            return f" Line {number} has a no-break space, as pasted text does. Type a plain one."
    return f" That line is {brief(lines[-1].strip(' '))}." if lines else ""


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
    return json.loads(text, object_pairs_hook=_without_repeats, parse_float=read_float)


def _parse_toml(text: str) -> Any:
    # The parser's time is quadratic in the length of a dotted key.
    if re.search(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}""", text):
        raise ValueError(_TOO_DEEP)
    return tomllib.loads(text, parse_float=read_float)


class _Unquoted(str):
    """Text that was typed without quotes. Where it stands decides how it is read."""


_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_FLOAT = re.compile(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null"]),
    **dict.fromkeys(["true", "yes", "on"], True),
    **dict.fromkeys(["false", "no", "off"], False),
    ".inf": math.inf,
    "+.inf": math.inf,
    "-.inf": -math.inf,
    ".nan": math.nan,
}
#: Read as a number or a switch, but perhaps meant as a code, a date, a version or a word.
_PERHAPS_TEXT = re.compile(
    r"yes|no|on|off|[-+]?0\d.*|\d+(_\d+)*_(\d{1,2}|\d{4,})(_\d+)*|[1-9]\d*\.[1-9]0|\d+e\d{3,}", re.I
)
#: Read as text, but perhaps meant as a number or as several.
_PERHAPS_NO_TEXT = re.compile(
    r"[-+]?(inf|infinity|nan|0x[0-9a-f]+|[\d.]+(, ?-?[\d.]+)+)|\([-+\d., ]+\)|.*\xa0.*", re.I
)


def _scalar(text: str) -> Any:
    """Unquoted text as people mean it: `1e-3` is a number, `010` is ten, `1:30` is text."""
    if text == "None":
        return None
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return read_float(text) if _FLOAT.fullmatch(text) else str(text)


def _settings(data: dict[Any, Any]) -> dict[str, Any]:
    """Parsed settings, with their unquoted text read."""
    return {
        str(name): _argument(x, str(name)) if name.split(".")[0] in ARGUMENT_SETTINGS else _value(x)
        for name, x in data.items()
    }


def _value(data: Any) -> Any:
    """A setting's value. The keys inside it are names, and so are text."""
    if isinstance(data, dict):
        return {str(key): _value(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_value(item) for item in data]
    return _scalar(data) if isinstance(data, _Unquoted) else data


def _argument(data: Any, where: str) -> Any:
    """A value for the user's code. Where its spelling leaves a doubt, a notice says what it is."""
    if isinstance(data, dict):
        pairs = [(_key(key), _argument(item, f"{where}.{key}")) for key, item in data.items()]
        return _without_repeats(pairs)
    if isinstance(data, list | tuple):
        return type(data)(_argument(item, where) for item in data)
    value = _scalar(data) if isinstance(data, _Unquoted) else data
    if isinstance(value, MaybeThousands):
        if value.is_integer():
            notice(f"{where} is read as {float(value)}. For thousands, leave the point out.")
        return float(value)
    if isinstance(data, _Unquoted) and isinstance(value, str):
        if _PERHAPS_NO_TEXT.fullmatch(data):
            notice(
                f"{where} is read as the text {brief(value)}. Write numbers as 1000, 0.5 or .inf, "
                "a list as [2, 3], and a tuple as {$tuple: [2, 3]}."
            )
    elif isinstance(data, _Unquoted) and _PERHAPS_TEXT.fullmatch(data):
        notice(
            f'{where} is read as {brief(value)}. For the text, write "{data}" with its quotes, '
            f"which a shell needs as '\"{data}\"'."
        )
    return value


def _key(key: str) -> Any:
    """An unquoted 7 or true is not text, but words such as `on`, and codes such as 007, are."""
    if isinstance(key, _Unquoted) and key and not _PERHAPS_TEXT.fullmatch(key):
        return float(read) if isinstance(read := _scalar(key), float) else read
    return str(key)


class _Loader(yaml.SafeLoader):
    """Safe YAML with no repeated keys, whose unquoted text is left to be read later."""

    def peek(self, index: int = 0) -> str:
        """A tab separates as a space does. PyYAML, libyaml and ruamel.yaml each refuse some."""
        letter: str = self.buffer[self.pointer + index]
        return " " if letter == "\t" else letter

    def scan_to_next_token(self) -> None:
        """But a tab cannot indent, since its width is unknown."""
        super().scan_to_next_token()
        before = self.buffer[self.pointer - self.column : self.pointer] if self.column < 200 else ""
        if before.isspace() and "\t" in before and not self.flow_level and self.peek() != "\0":
            raise ValueError(f"line {self.line + 1} is indented with a tab; use spaces")

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0]:
            return "!unquoted"
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        if any(not isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise ValueError("a setting's name should be plain text")
        for key, value in node.value:
            if ":" in key.value and not key.style and (value.value, value.tag) == ("", "!unquoted"):
                raise ValueError(f"{brief(key.value)} needs a space after its colon")
        own = _without_repeats(self.construct_pairs(node, deep=True))
        bases = own.pop("<<", [])
        merged: dict[Any, Any] = {}
        for base in reversed(bases if isinstance(bases, list) else [bases]):
            if not isinstance(base, dict):
                raise ValueError("`<<` should merge a mapping")
            merged |= base
        return merged | own


_YAML = "tag:yaml.org,2002:"
#: The tags that are read. RL Zoo's files have the first, and `yaml.dump` writes the last.
_TAGS = [_YAML + name for name in ("float", "int", "str", "python/tuple")]
_Loader.add_constructor("!unquoted", lambda _, node: _Unquoted(node.value))
_Loader.add_constructor(_TAGS[0], lambda _, node: _tagged_number(node.value, float))
_Loader.add_constructor(_TAGS[1], lambda _, node: _tagged_number(node.value, int))
_Loader.add_constructor(_TAGS[3], lambda loader, node: _tagged_tuple(loader, node))


def _tagged_tuple(loader: Any, node: Any) -> Any:
    return tuple(loader.construct_sequence(node, deep=True))


def _tagged_number(text: Any, kind: type) -> Any:
    if type(value := _scalar(str(text))) is int or isinstance(value, kind):
        return kind(value) if type(value) is int else value
    raise ValueError(f"{brief(text)} is no {kind.__name__}")


def _parse_yaml(text: str) -> Any:
    # PyYAML does not join the two escapes that JSON, and so `tfddpg config`, writes for an emoji.
    text = re.sub(r"(?<!\\)\\ud[89ab]\w\w\\ud[c-f]\w\w", lambda x: json.loads(f'"{x[0]}"'), text)
    depth, previous = 0, None
    try:
        for count, event in enumerate(yaml.parse(text, _Loader)):  # a stream: it stops early
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
            if (tag := getattr(event, "tag", None)) and tag not in _TAGS:
                short = brief(tag.replace(_YAML, "!!"))
                raise ValueError(f"settings take no YAML tags such as {short}; give a plain value")
            if count > MAX_ITEMS:
                raise ValueError(_TOO_MANY)
            _refuse_split_number(previous, event)
            previous = event
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None


def _refuse_split_number(first: Any, second: Any) -> None:
    """Inside brackets, YAML takes `1,024` for 1 and 24."""
    if all(isinstance(event, yaml.ScalarEvent) and not event.style for event in (first, second)):
        touching = second.start_mark.index == first.end_mark.index + 1
        found = SPLIT_NUMBER.fullmatch(f"{first.value},{second.value}")
        if touching and found and second.start_mark.line == first.end_mark.line:
            raise ValueError(f"{one_or_several(found[0])} (line {second.start_mark.line + 1})")

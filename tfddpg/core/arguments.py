"""Arguments for an environment or a wrapper, which are stored as JSON and come back as they were.

A value that JSON would change is written as a dict with one key, its tag: `{"$tuple": [2, 3]}`.
Settings may hold either form, so a file can give a tuple too.
"""

import json
import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, PlainSerializer

from tfddpg.core.errors import InputError, brief

#: The settings whose values go to the user's code, so that no type says how to read them.
ARGUMENT_SETTINGS = ("env_kwargs", "wrappers", "eval_env_kwargs", "eval_options")
MAX_ARRAY_SIZE = 100_000
_KINDS = "numbers, text, None, paths, NumPy values, and lists, tuples and dicts of those"
_WAY_OUT = "Convert it, or pass it inside a function that makes the environment."


def encode(value: Any, where: str = "the value") -> Any:
    """Plain JSON data from which `decode` makes an equal value of the same types."""
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"$float": str(value)}
    if kind in (list, tuple):
        items = [encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
        return items if kind is list else {"$tuple": items}
    if kind in (dict, OrderedDict, Arguments, Entries):
        pairs = [[encode(key, where), encode(x, f"{where}[{key!r}]")] for key, x in value.items()]
        if kind is OrderedDict:
            return {"$ordered_dict": pairs}
        return dict(pairs) if all(type(key) is str for key in value) else {"$dict": pairs}
    if kind is type(Path()):
        return {"$path": value.as_posix()}
    if (kind is np.ndarray or isinstance(value, np.generic)) and _is_simple(value.dtype):
        if value.size > MAX_ARRAY_SIZE:
            raise InputError(
                f"{where} holds {value.size:,} values, and an array that is stored with the "
                f"settings may hold {MAX_ARRAY_SIZE:,}. Pass the path of a file that holds them."
            )
        dtype = value.dtype.str.lstrip("|<")
        if kind is np.ndarray:
            return {"$array": [dtype, list(value.shape), encode(value.ravel().tolist())]}
        return {"$numpy": [dtype, encode(value.item())]}
    raise InputError(
        f"{where} is {brief(value, 40)}, of type {kind.__name__}, which a run cannot store. It can "
        f"store {_KINDS}. {_WAY_OUT}"
    )


def _is_simple(dtype: np.dtype[Any]) -> bool:
    """Whether Python's own numbers and text hold its values exactly."""
    most = 4096 if dtype.kind == "U" else 8
    return dtype.kind in "biufU" and dtype.itemsize <= most


def _array(dtype: str, shape: list[int], values: list[Any]) -> np.ndarray:
    if not _is_simple(np.dtype(dtype)):
        raise ValueError
    return np.array(values, dtype).reshape(shape)


#: By tag, what makes the value, and an example of what the tag holds.
_TAGS: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "$tuple": (tuple, [2, 3]),
    "$dict": (dict, [[7, 0.4], [22, 0.1]]),
    "$ordered_dict": (OrderedDict, [["a", 1], ["b", 2]]),
    "$float": (float, "inf"),
    "$path": (Path, "data/prices.csv"),
    "$array": (lambda parts: _array(*parts), ["f4", [2], [0.5, 1.5]]),
    "$numpy": (lambda parts: _array(parts[0], [], parts[1:])[()], ["i8", 3]),
}


def _is_tagged(value: Any) -> bool:
    return type(value) is dict and len(value) == 1 and next(iter(value)) in _TAGS


def decode(data: Any) -> Any:
    """The value that `encode` described. It shares nothing that can change with `data`."""
    if type(data) is list:
        return [decode(item) for item in data]
    if type(data) is not dict:
        return data
    if not _is_tagged(data):
        return {key: decode(item) for key, item in data.items()}
    ((tag, content),) = data.items()
    (make, example), content = _TAGS[tag], decode(content)
    with suppress(TypeError, ValueError, LookupError, OverflowError):
        if type(content) is type(example) and not _is_tagged(value := make(content)):
            return value
    raise InputError(
        f"{tag} should hold something like {json.dumps(example)}, but holds {brief(content)}."
    )


def _comparable(data: Any) -> str:
    """Encoded data as text that is the same whatever the order of its dicts."""
    if isinstance(data, list):
        return f"[{','.join(map(_comparable, data))}]"
    if not isinstance(data, dict):
        return json.dumps(data)
    pairs = data["$dict"] if data.keys() == {"$dict"} else map(list, data.items())
    return f"{{{','.join(sorted(map(_comparable, pairs)))}}}"


def same(one: Any, other: Any) -> bool:
    """Whether two values are equal and of the same types: 1, 1.0 and True all differ."""
    return _comparable(encode(one)) == _comparable(encode(other))


class Arguments(dict[str, Any]):
    """Keyword arguments. They compare by `same`, and `|` copies them to any depth.

    So a constructor that changes what it is given changes neither the next one's nor the run's.
    """

    @staticmethod
    def of(given: Mapping[str, Any], what: str) -> "Arguments":
        """A copy of arguments in either form. `what` names their owner in errors."""
        for name in given:
            if not isinstance(name, str) or name in _TAGS:
                raise InputError(f"{what} needs the names of arguments, but has {brief(name)}.")
        try:
            return Arguments({n: decode(encode(x, f"{what}.{n}")) for n, x in given.items()})
        except RecursionError:
            raise InputError(f"{what} holds itself, or is nested too deeply. {_WAY_OUT}") from None

    def __or__(self, other: Any) -> Any:
        return {**decode(encode(self)), **other}

    def __eq__(self, other: object) -> bool:
        try:
            return same(self, other)
        except InputError:
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other


class Entries(dict[Any, Any]):
    """Some entries of a dict, as `a.b=1` gives. They change that dict, and do not replace it."""


def overlaid(old: Any, new: Any) -> Any:
    """An argument after a later source has given it again."""
    if not isinstance(new, Entries):
        return new
    base = decode(old) if _is_tagged(old) else old
    if not isinstance(base, dict):
        return new
    merged, spelt = type(base)(base), {str(key): key for key in base}
    for key, value in new.items():
        own = (
            key if key in base else spelt.get(key, key)
        )  # `tariff.7` means the key 7, if it is one
        merged[own] = overlaid(base.get(own), value)
    return merged


def through_json(value: Any) -> Any:
    """A value as runs without `exact_arguments` pass it on: with lists, and with text for keys."""

    def plain(item: object) -> object:
        if isinstance(item, np.generic):
            return item.item()
        raise TypeError

    try:
        return json.loads(json.dumps(decode(encode(value)), allow_nan=False, default=plain))
    except (TypeError, ValueError):  # no such run holds it, so it counts as a change
        return value


EnvKwargs = Annotated[
    dict[str, Any],
    BeforeValidator(lambda given: {} if given is None else given),
    AfterValidator(lambda given: Arguments.of(given, "env_kwargs")),
    PlainSerializer(lambda arguments: encode(arguments)),
]

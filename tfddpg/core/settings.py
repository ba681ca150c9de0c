"""How settings are declared, checked and merged."""

import contextlib
import copy
import json
import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)

from tfddpg.core.arguments import Entries, overlaid
from tfddpg.core.errors import InputError, brief, notice, suggestion
from tfddpg.core.numbers import SPLIT_NUMBER, how_to_write, one_or_several, require_as_meant
from tfddpg.core.other_names import NO_LOGS, advice, hint_on_value


def setting(
    default: Any, meaning: str, *, fixed: bool = False, internal: bool = False, **bounds: Any
) -> Any:
    """A field. A `fixed` one cannot change when a run resumes. An `internal` one is not listed."""
    marks: dict[str, Any] = {"fixed": fixed, "internal": internal}
    return Field(default=default, description=meaning, json_schema_extra=marks, **bounds)


def with_default(base: type[BaseModel], name: str, default: Any) -> Any:
    """An inherited field with another default."""
    field = copy.copy(base.model_fields[name])
    field.default = default
    return field


def _as_list(value: Any) -> Any:
    """Let a list be typed as `64,64`, and a list of one as the item alone."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float | np.number) else value


def _as_numbers(value: Any) -> Any:
    if isinstance(value, str) and (found := SPLIT_NUMBER.search(value)):
        raise ValueError(one_or_several(found[0]))
    return _as_list(value)


def _as_widths(value: Any) -> Any:
    """Nobody means a layer of 1 before one of 536 by `1,536`."""
    if isinstance(value, str) and (found := re.search(r"(?<![\d.])[1-9],\d{3}(?!\d)", value)):
        raise ValueError(one_or_several(found[0]))
    return _as_numbers(value)


Listed = BeforeValidator(_as_numbers)
Count = Annotated[int, Field(ge=1, le=2**20)]
Widths = Annotated[tuple[Count, ...], BeforeValidator(_as_widths)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]

MAX_STEPS = 2**53
Points = tuple[tuple[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=0)]], ...]


def _one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    with contextlib.suppress(ValidationError):
        read = validate(value)
        if isinstance(read, str) or (read and all(a[0] < b[0] for a, b in pairwise(read))):
            return read
    raise ValueError("input should be constant, linear, or [step, factor] pairs whose steps rise")


#: A factor on a setting: 1 throughout, falling from 1 to 0 over the run, or straight lines through
#: [step, factor] points.
Schedule = Annotated[Literal["constant", "linear"] | Points, WrapValidator(_one_message)]


class Settings(BaseModel):
    """Frozen, bounded settings. Misspelt names and bad values raise `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    #: Settings that have an effect only under a condition, by the condition. That is written as in
    #: a preset's `when`. Those of base classes count too.
    only_with: ClassVar[Mapping[str, str]] = {}

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = dict.fromkeys(type(self)._explain(p) for p in error.errors()[:5])
            raise InputError("\n".join(problems)) from None

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_as_meant(
        cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("input should not be true or false")
        read = validate(value)
        require_as_meant(value, read)
        return read

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        message, given = problem["msg"].removeprefix("Value error, "), problem["input"]
        if not problem["loc"] or isinstance(problem.get("ctx", {}).get("error"), InputError):
            return str(message)
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            if (
                name.startswith("dataset")
                and "num_envs" in cls.model_fields
                and "dataset" not in cls.model_fields
            ):
                return NO_LOGS
            return f"Unknown setting {brief(name)}.{cls._advise_on(name)}"
        meaning = cls.model_fields[name].description
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            return f"{cls.__name__} needs {name}. ({meaning})"
        if problem["type"] == "missing":
            message = "input should have more values, with commas between"
        if problem["type"] == "string_type" and isinstance(given, int | float):
            message = "input should be text, so put it in quotes"
        if problem["type"] in ("int_parsing", "int_from_float", "float_parsing"):
            whole = problem["type"] != "float_parsing"
            spelling = how_to_write(given, whole) or hint_on_value(name, given, cls.model_fields)
            return (
                f"Setting {name}: input should be a {'whole ' * whole}number, but got "
                f"{brief(given)}.{spelling} ({meaning})"
            )
        got = "" if ", so write " in message else f", but got {brief(given)}"
        hint = hint_on_value(name, given, cls.model_fields)
        named = f" ({meaning})" if meaning else ""
        return f"Setting {name}: {message[0].lower()}{message[1:]}{got}.{hint}{named}"

    @classmethod
    def _advise_on(cls, unknown: str) -> str:
        if "num_envs" not in cls.model_fields:  # the command shows only an algorithm's
            hint = suggestion(unknown, cls.model_fields)
            return hint or f" The settings are {', '.join(cls.model_fields)}."
        return f"{advice(unknown, cls.model_fields)} `tfddpg config ALGORITHM` lists the settings."

    @classmethod
    def is_fixed(cls, name: str) -> bool:
        """Whether a setting must stay as it is when a run resumes."""
        extra = cls.model_fields[name].json_schema_extra
        return isinstance(extra, dict) and bool(extra["fixed"])

    @classmethod
    def is_internal(cls, name: str) -> bool:
        """Whether a setting only records how a run was set up."""
        extra = cls.model_fields[name].json_schema_extra
        return isinstance(extra, dict) and bool(extra.get("internal"))

    def cannot_change(self, name: str) -> bool:
        """Whether a stored run with these settings must keep one. Its others may fix it too."""
        return self.is_fixed(name)

    def holds(self, condition: str) -> bool:
        """Whether `NAME=VALUE` or `NAME!=VALUE` is so, in JSON's words. What it lacks is null."""
        name, sign, value = re.split("(!?=)", condition)
        actual = json.dumps(getattr(self, name, None), default=str).strip('"')
        return (actual == value) == (sign == "=")

    def unmet_conditions(self, holds: Callable[[str], bool]) -> dict[str, str]:
        """By setting, a condition of `only_with` that it lacks."""
        return {
            name: condition
            for owner in type(self).__mro__
            for conditions, names in vars(owner).get("only_with", {}).items()
            for condition in conditions.split()
            if not holds(condition)
            for name in names.split()
            if name in type(self).model_fields
        }

    @classmethod
    def layered(cls, *layers: Mapping[str, Any]) -> Self:
        """Settings from several sources, of which later ones win."""
        return cls(**merge(*layers))

    def to_json(self) -> dict[str, Any]:
        """Every value as plain data."""
        return self.model_dump(mode="json")


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings, later ones winning. The key `a.b` means `b` inside `a`.

    A dict that is an argument of the environment replaces an earlier one, and so arrives as given.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            name, dot, rest = str(key).partition(".")
            put = _put_arguments if name.endswith("env_kwargs") else _put
            put = _put_whole if name == "wrappers" else put
            put(merged, name, _nest(rest, value) if dot else value)
    return merged


def _nest(path: str, value: Any) -> Any:
    for key in reversed(path.split(".")):
        value = Entries({key: value})
    return value


def _put(target: dict[str, Any], key: str, value: Any) -> None:
    if isinstance(value, Mapping):
        inner = dict(target[key]) if isinstance(target.get(key), Mapping) else {}
        for inner_key, inner_value in value.items():
            _put(inner, inner_key, inner_value)
        value = inner
    target[key] = value


def _put_whole(target: dict[str, Any], key: str, value: Any) -> None:
    target[key] = overlaid(target.get(key), value)


def _put_arguments(target: dict[str, Any], key: str, value: Any) -> None:
    if isinstance(value, Mapping):
        old = target[key] if isinstance(target.get(key), Mapping) else {}
        value = {**old, **{name: overlaid(old.get(name), x) for name, x in value.items()}}
    target[key] = value


def report_unused(unused: Mapping[str, str], config: Settings, explicit: Mapping[str, Any]) -> None:
    """Tell the user about those `unused` settings that they changed, each with its reason."""
    for name, reason in unused.items():
        if name in explicit and getattr(config, name) != type(config).model_fields[name].default:
            notice(f"{name} has no effect here: {reason}.")

"""How settings are declared, checked and merged."""

import contextlib
import copy
import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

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

from tfddpg.core.errors import InputError, brief, notice, suggestion


def setting(default: Any, meaning: str, *, fixed: bool = False, **bounds: Any) -> Any:
    """A field. A `fixed` one cannot change when a run resumes."""
    return Field(default=default, description=meaning, json_schema_extra={"fixed": fixed}, **bounds)


def plain_data(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments as JSON would give them back. Raises `ValueError` if it cannot hold them."""

    def plain(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        raise TypeError

    try:
        return dict(json.loads(json.dumps(arguments, allow_nan=False, default=plain)))
    except (TypeError, ValueError):
        raise ValueError(
            "input should hold only finite numbers, text, lists and dicts (pass anything "
            "else inside a function that makes the environment)"
        ) from None


def with_default(base: type[BaseModel], name: str, default: Any) -> Any:
    """An inherited field with another default."""
    field = copy.copy(base.model_fields[name])
    field.default = default
    return field


def _as_list(value: Any) -> Any:
    """Let a list be typed as `64,64`, and a list of one as the item alone."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


Listed = BeforeValidator(_as_list)
Count = Annotated[int, Field(ge=1, le=2**20)]
Widths = Annotated[tuple[Count, ...], Listed]
Names = Annotated[tuple[str, ...], Listed]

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
_OTHER_NAMES = {
    "lr": "learning_rate",
    "discount": "gamma",
    "total_timesteps": "steps",
    "frame_skip": "action_repeat",
    "env_wrapper": "wrappers",
}


class Settings(BaseModel):
    """Frozen, bounded settings. Misspelt names and bad values raise `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = dict.fromkeys(type(self)._explain(p) for p in error.errors()[:5])
            raise InputError("\n".join(problems)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("input should not be true or false")
        return value

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return str(message)
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden" and name == "minutes":
            return "minutes limits one command, so it is no setting. Pass --minutes or minutes=."
        if problem["type"] == "extra_forbidden":
            hint = suggestion(_OTHER_NAMES.get(name, name), cls.model_fields)
            return f"Unknown setting {brief(name)}.{hint} `tfddpg config` lists the settings."
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            return f"{cls.__name__} needs {name}. ({cls.model_fields[name].description})"
        if problem["type"] == "missing":
            message = "input should have more values, with commas between"
        return (
            f"Setting {name}: {message[0].lower()}{message[1:]}, but got {brief(problem['input'])}."
            f" ({cls.model_fields[name].description})"
        )

    @classmethod
    def is_fixed(cls, name: str) -> bool:
        """Whether a setting must stay as it is when a run resumes."""
        extra = cls.model_fields[name].json_schema_extra
        return isinstance(extra, dict) and bool(extra["fixed"])

    @classmethod
    def layered(cls, *layers: Mapping[str, Any]) -> Self:
        """Settings from several sources, of which later ones win."""
        return cls(**merge(*layers))

    def to_json(self) -> dict[str, Any]:
        """Every value as plain data."""
        return self.model_dump(mode="json")


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings, later ones winning. The key `a.b` means `b` inside `a`."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            name, dot, rest = str(key).partition(".")
            _put(merged, name, _nest(rest, value) if dot else value)
    return merged


def _nest(path: str, value: Any) -> Any:
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def _put(target: dict[str, Any], key: str, value: Any) -> None:
    if isinstance(value, Mapping):
        inner = dict(target[key]) if isinstance(target.get(key), Mapping) else {}
        for inner_key, inner_value in value.items():
            _put(inner, inner_key, inner_value)
        value = inner
    target[key] = value


def report_unused(unused: Mapping[str, str], config: Settings, explicit: Mapping[str, Any]) -> None:
    """Tell the user about those `unused` settings that they changed, each with its reason."""
    for name, reason in unused.items():
        if name in explicit and getattr(config, name) != type(config).model_fields[name].default:
            notice(f"{name} has no effect here: {reason}.")

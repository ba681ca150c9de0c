"""Reading the settings that a user gives, and applying them to a run that resumes."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from tfddpg.algorithms.registry import config_class, merge_settings
from tfddpg.core.arguments import ARGUMENT_SETTINGS, Entries, decode, same, through_json
from tfddpg.core.config import AlgorithmConfig, RunSettings
from tfddpg.core.errors import InputError, brief, listed, notice
from tfddpg.core.limits import require_within_limits
from tfddpg.core.settings import Settings, merge, report_unused
from tfddpg.core.spec import EnvSpec
from tfddpg.core.wrapper_setting import name_and_arguments
from tfddpg.envs.integrations.commonpower import is_commonpower
from tfddpg.ports.configs.base import PortedConfig
from tfddpg.ports.configs.commonpower import from_commonpower
from tfddpg.ports.configs.policy_kwargs import from_policy_kwargs
from tfddpg.ports.configs.zoo.files import read_settings
from tfddpg.run.conditions import Conditions

Layer = Mapping[str, Any] | Settings | str | os.PathLike[str]
ConfigLike = Layer | Sequence[Layer] | None
C = TypeVar("C", bound=AlgorithmConfig)
#: With these values a new run chooses for itself, and a resumed one keeps what it has chosen.
_UNDECIDED: dict[str, Any] = {
    "image_keys": None,
    "image_range": {},
    "channels": "auto",
    "absorbed_wrappers": None,
    "env_seeding": "auto",
}
#: Where a linear schedule stays, in a run that goes on beyond the steps that it was meant for.
_FLOOR = 0.05


def decided(explicit: Mapping[str, Any]) -> dict[str, Any]:
    """Without the values that mean "you choose"."""
    return {n: x for n, x in explicit.items() if n not in _UNDECIDED or x != _UNDECIDED[n]}


def explicit_settings(
    algorithm: str, config: ConfigLike, env: Any = None, folder: Any = None, **options: Any
) -> dict[str, Any]:
    """What the user asked for. Later layers win, and `options` that are not None win over all.

    The run's `env` or `folder` decides which entry of an RL Zoo file is taken.
    """
    layers = config if isinstance(config, list | tuple) else [{} if config is None else config]
    given = {name: value for name, value in options.items() if value is not None}
    layers = [
        read_settings(x, algorithm, env, folder) if isinstance(x, str | os.PathLike) else x
        for x in layers
    ]
    read = [*(_read_layer(algorithm, layer) for layer in layers), given]
    merged = merge_settings(algorithm, read)
    return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in merged.items()}


def _read_layer(algorithm: str, layer: Any) -> Mapping[str, Any]:
    if is_commonpower(layer):
        return merge(*(_read_layer(algorithm, each) for each in from_commonpower(layer)))
    if isinstance(layer, PortedConfig):
        if layer.algorithm not in (None, algorithm):
            raise InputError(
                f"{type(layer).__name__} holds settings for {layer.algorithm}, but this is "
                f'{algorithm}. Call tfddpg.train("{layer.algorithm}", ...), or pass another config.'
            )
        return layer.as_layer()
    if isinstance(layer, Settings):
        return layer.model_dump(exclude_unset=True)
    if not isinstance(layer, Mapping):
        raise InputError(
            "config should be a dict, a config object or a file, or a list of those, but is "
            f"{brief(layer)}."
        )
    kind = config_class(algorithm)
    return without_policy_kwargs(kind.respelt(merge(layer)), kind)


def without_policy_kwargs(layer: Mapping[str, Any], kind: type[AlgorithmConfig]) -> dict[str, Any]:
    """One layer of settings, with those that its `policy_kwargs` stand for."""
    settings = dict(layer)
    nested = from_policy_kwargs(settings.pop("policy_kwargs", None) or {}, kind)
    for name in nested.keys() & settings.keys():
        raise InputError(f"{name} is set both by itself and by policy_kwargs. Give one of them.")
    return settings | nested


def without_an_end(
    config: AlgorithmConfig, explicit: Mapping[str, Any], steps: int | None
) -> dict[str, Any]:
    """For a run with no step limit, its linear schedules as they were over `steps`, to a floor."""
    names = [n for n, x in config.to_json().items() if n.endswith("_schedule") and x == "linear"]
    for name in names:
        if name in explicit or steps is None:
            raise InputError(
                f"{name}=linear falls to 0 at the last step, but this run has no step limit. Give "
                f"--steps too, or points such as {name}=[[0,1],[100000,0.1]]."
            )
    end = max(1, round((1 - _FLOOR) * (steps or 0)))
    own = config.without_an_end(steps) if steps else {}
    return own | {name: [[0, 1.0], [end, _FLOOR]] for name in names}


def _as_the_run_takes(
    kind: type[C], stored: Mapping[str, Any], explicit: Mapping[str, Any]
) -> Mapping[str, Any]:
    """The user's changes, with arguments in the form that a run without `exact_arguments` had."""
    explicit = decided(explicit)
    if kind.layered(stored).exact_arguments:
        return explicit
    given = RunSettings.layered({n: x for n, x in explicit.items() if n in ARGUMENT_SETTINGS})
    own = {
        "env_kwargs": _as_entries(through_json(given.env_kwargs)),
        "wrappers": [{n: through_json(x)} for n, x in map(name_and_arguments, given.wrappers)],
    }
    return {name: own.get(name, value) for name, value in explicit.items()}


def _as_entries(value: Any) -> Any:
    if isinstance(value, dict):
        return Entries({key: _as_entries(item) for key, item in value.items()})
    return value


def _changes(
    kind: type[C], stored: Mapping[str, Any], explicit: Mapping[str, Any]
) -> dict[str, str]:
    before = kind.layered(stored).to_json()
    if "learner" in before and explicit.get("learner", before["learner"]) != before["learner"]:
        return {"learner": f"{json.dumps(before['learner'])} -> {brief(explicit['learner'])}"}
    config = kind.layered(stored, _as_the_run_takes(kind, stored, explicit))
    exact = ARGUMENT_SETTINGS if config.exact_arguments else ()
    return {
        name: f"{json.dumps(before[name])} -> {json.dumps(value)}"
        for name, value in config.to_json().items()
        if not (
            same(decode(value), decode(before[name])) if name in exact else value == before[name]
        )
    }


def fixed_changes(
    kind: type[C], stored: Mapping[str, Any], explicit: Mapping[str, Any]
) -> list[str]:
    """The user's changes that a stored run cannot take."""
    changes, before = _changes(kind, stored, explicit), kind.layered(stored)
    return [f"{name} ({change})" for name, change in changes.items() if before.cannot_change(name)]


def resumed_settings(
    kind: type[C], stored: Mapping[str, Any], explicit: Mapping[str, Any], where: object
) -> tuple[C, dict[str, str]]:
    """The stored settings with the user's changes, and each change as "old -> new"."""
    if (stored.get("preset"), explicit.get("preset")) == ("sb3", "ported"):  # its earlier name
        explicit = {**explicit, "preset": "sb3"}
    refused = fixed_changes(kind, stored, explicit)
    if refused:
        raise InputError(
            f"{where} holds a run that cannot change its {', '.join(refused)}. To resume it, leave "
            "that out. To start a new run, choose another --dir."
        )
    _mention_kept_arguments(stored.get("env_kwargs", {}), explicit)
    explicit = _as_the_run_takes(kind, stored, explicit)
    if (config := kind.layered(stored, explicit)).steps is None:
        explicit = {**explicit, **without_an_end(config, explicit, stored["steps"])}
    config, changes = kind.layered(stored, explicit), _changes(kind, stored, explicit)
    require_within_limits(config, changes)
    return config, changes


def _mention_kept_arguments(stored: Mapping[str, Any], explicit: Mapping[str, Any]) -> None:
    """An argument that was taken out of the user's settings does not go back to its default."""
    given = explicit.get("env_kwargs")
    if given is not None and (kept := [name for name in stored if name not in given]):
        notice(
            f"env_kwargs leaves out {listed(kept)}, so the run goes on with what it stored: "
            f"{brief(decode({name: stored[name] for name in kept}))}."
        )


def report_changes(changes: Mapping[str, str]) -> None:
    """Tell the user how a resumed run's settings change."""
    for name, change in changes.items():
        notice(f"changing {name}: {change}")


def report_unused_settings(
    config: AlgorithmConfig, spec: EnvSpec, explicit: Mapping[str, Any]
) -> None:
    """Tell the user about settings that they changed to no effect."""
    holds = Conditions(config, spec)
    unmet = config.unmet_conditions(holds)
    unused = {name: f"it needs {holds.meaning(condition)}" for name, condition in unmet.items()}
    report_unused(unused | config.lacking_settings(), config, explicit)

"""RL Zoo's `env_wrapper`, in the library's settings."""

from importlib.util import find_spec
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tfddpg.core.errors import InputError, brief
from tfddpg.core.paths import user_path
from tfddpg.core.wrapper_setting import Wrappers, name_and_arguments
from tfddpg.envs.adapters.wrappers import users_own

#: The settings for the arguments of Stable-Baselines3's AtariWrapper.
_ATARI = {
    "noop_max": "atari_noop_max",
    "terminal_on_life_loss": "atari_life_loss",
    "clip_reward": "atari_clip_reward",
}
_ATARI_ENV = {"frame_skip": "frameskip", "action_repeat_probability": "repeat_action_probability"}
_PEERS = "stable_baselines3", "rl_zoo3"


def _atari(arguments: dict[str, Any]) -> dict[str, Any]:
    side = arguments.pop("screen_size", 84)
    settings = {"atari_preprocessing": True, "greyscale": True, "resize": [side, side]}
    settings |= {own: arguments.pop(name) for name, own in _ATARI.items() if name in arguments}
    if game := {own: arguments.pop(name) for name, own in _ATARI_ENV.items() if name in arguments}:
        settings["env_kwargs"] = game
    for name in arguments:
        raise InputError(f"AtariWrapper has no argument {brief(name)}.")
    return settings


def _as_setting(name: str, arguments: dict[str, Any], innermost: bool) -> dict[str, Any] | None:
    """For a wrapper of the Zoo's or Stable-Baselines3's whose work a setting does."""
    if name == "Monitor":  # every run logs its episodes
        return {}
    if name == "AtariWrapper" and innermost:
        return _atari(arguments)
    if name == "FrameSkip" and innermost and not arguments.keys() - {"skip"}:
        return {"action_repeat": arguments.get("skip", 4)}
    if name == "YAMLCompatResizeObservation" and arguments.keys() == {"shape"}:
        return {"resize": arguments["shape"]}
    return None


def from_env_wrapper(given: Any) -> dict[str, Any]:
    """Other wrappers become `module:Class`. The error has a line for each that is not installed."""
    try:
        entries = TypeAdapter(Wrappers).validate_python(given)
    except ValidationError:
        raise InputError(f"env_wrapper should list dotted names, but is {brief(given)}.") from None
    settings, wrappers, lacks = dict[str, Any](), list[Any](), []
    for place, (path, arguments) in enumerate(map(name_and_arguments, entries)):
        (module, _, name), package = path.rpartition("."), path.partition(".")[0]
        if package in _PEERS and (own := _as_setting(name, arguments, not place)) is not None:
            settings |= own
        elif package in ("gymnasium", "gym") and not users_own([name]):
            wrappers.append({name: arguments})
        elif package.isidentifier() and module and (find_spec(package) or _is_local(package)):
            wrappers.append({f"{module}:{name}": arguments})
        else:
            lacks.append(f"env_wrapper has {path}, whose package {package} is not installed.")
    if lacks:
        raise InputError("\n".join(lacks))
    return settings | {"wrappers": wrappers} if wrappers else settings


def _is_local(package: str) -> bool:
    """A console script does not look in the working directory, but wrappers are found there."""
    return user_path(package).is_dir() or user_path(f"{package}.py").is_file()

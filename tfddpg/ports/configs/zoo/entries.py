"""What an entry of an RL Zoo file means in the library's settings."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.errors import InputError, brief
from tfddpg.core.python_text import read_python
from tfddpg.envs.providers import is_atari
from tfddpg.ports.configs.policy_kwargs import from_policy_kwargs
from tfddpg.ports.configs.zoo.wrappers import from_env_wrapper

#: Stable-Baselines3's Ornstein-Uhlenbeck process takes steps of this length, with this theta.
OU_STEP, OU_THETA = 0.01, 0.15
_RENAMED = {"n_timesteps": "steps", "n_envs": "num_envs"}
#: These change nothing that is learnt.
_HARMLESS = {"optimize_memory_usage", "verbose", "stats_window_size", "max_episode_length"}
_HINDSIGHT = {"n_sampled_goal", "goal_selection_strategy"}
#: Arguments that have only one value here.
_FIXED_IN_NORMALIZE = {"clip_obs": 10, "clip_reward": 10, "epsilon": 1e-8}
_FIXED_IN_REPLAY = {"handle_timeout_termination": True, "copy_info_dict": False}


def _as_dict(value: Any, what: str) -> dict[str, Any]:
    read = read_python(value, what) if isinstance(value, str) else value
    if not isinstance(read, Mapping):
        raise InputError(f"{what} should be a dict, but is {brief(value)}.")
    return dict(read)


def _require_usual(given: Mapping[str, Any], usual: Mapping[str, Any], what: str) -> None:
    for name, value in given.items():
        if name not in usual or value != usual[name]:
            only = f"is always {usual[name]} here" if name in usual else "has no counterpart here"
            raise InputError(f"{what} has {name}={brief(value)}, which {only}.")


def _number(value: Any, what: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"{what} should be a number, but is {brief(value)}.") from None


class _Entry:
    """Each method that is named after a key gives the settings for that key's value."""

    def __init__(self, entry: Mapping[str, Any], algorithm: str) -> None:
        self._entry, self._algorithm, self._kind = entry, algorithm, config_class(algorithm)

    def settings_for(self, key: str, value: Any) -> dict[str, Any]:
        own: Callable[[Any], dict[str, Any]] | None = getattr(self, f"_read_{key}", None)
        settings = own(value) if own else {_RENAMED.get(key, key): value}
        if key in _HINDSIGHT:
            settings["her"] = True
        if {name.partition(".")[0] for name in settings} - self._kind.model_fields.keys():
            raise InputError(f"{key} has no counterpart in {self._kind.title}.")
        return settings

    def _scheduled(self, name: str, schedule: str, value: Any) -> dict[str, Any]:
        if isinstance(value, str) and value.startswith("lin_"):
            return {name: _number(value.removeprefix("lin_"), name), schedule: "linear"}
        return {name: value}

    def _read_learning_rate(self, value: Any) -> dict[str, Any]:
        return self._scheduled("learning_rate", "lr_schedule", value)

    def _read_clip_range(self, value: Any) -> dict[str, Any]:
        return self._scheduled("clip_range", "clip_schedule", value)

    def _read_clip_range_vf(self, value: Any) -> dict[str, Any]:
        if value is None or (isinstance(value, int | float) and value < 0):
            return {"clip_range_vf": None}
        settings = self._scheduled("clip_range_vf", "clip_schedule", value)
        if len(settings) != len(self._read_clip_range(self._entry.get("clip_range"))):
            raise InputError(
                "clip_range and clip_range_vf have one schedule here: both or neither."
            )
        return settings

    def _read_ent_coef(self, value: Any) -> dict[str, Any]:
        learnt = value == "auto" and "learn_ent_coef" in self._kind.model_fields
        return {} if learnt else {"ent_coef": value}

    def _read_train_freq(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, list | tuple):
            return {"train_freq": value}
        if list(value[1:]) != ["step"]:
            raise InputError(
                f"train_freq is {brief(value)}, but it counts steps here. Give an episode's length."
            )
        return {"train_freq": value[0]}

    def _read_normalize(self, value: Any) -> dict[str, Any]:
        off = {"norm_obs": False, "norm_reward": False}
        given = {} if value is True else _as_dict(value or off, "normalize")
        settings = {"normalize_observations": given.pop("norm_obs", True)}
        settings["normalize_rewards"] = given.pop("norm_reward", True)
        if "gamma" in self._entry:  # the Zoo puts it in the place of the normaliser's own
            given.pop("gamma", None)
        _require_usual(given, _FIXED_IN_NORMALIZE | {"gamma": 0.99}, "normalize")
        return settings

    def _read_noise_type(self, value: Any) -> dict[str, Any]:
        if value is None:
            return {}
        sigma = _number(self._entry.get("noise_std"), "noise_std")
        if "normal" in str(value):
            return {"noise": "gaussian", "noise_sigma": sigma}
        if "ornstein-uhlenbeck" not in str(value):
            raise InputError(f"noise_type is {brief(value)}, and not normal or ornstein-uhlenbeck.")
        steps = {"noise_theta": OU_THETA * OU_STEP, "noise_sigma": sigma * math.sqrt(OU_STEP)}
        return {"noise": "ou", **steps}

    def _read_noise_std(self, _: Any) -> dict[str, Any]:
        if "noise_type" not in self._entry:
            raise InputError("noise_std needs a noise_type.")
        return {}

    def _read_policy_kwargs(self, value: Any) -> dict[str, Any]:
        return from_policy_kwargs(value or {}, self._kind)

    def _read_replay_buffer_class(self, value: Any) -> dict[str, Any]:
        name = str(value).rpartition(".")[2]
        if name not in ("HerReplayBuffer", "ReplayBuffer", "DictReplayBuffer", "None"):
            raise InputError(f"replay_buffer_class is {brief(value)}, a replay of your own.")
        return {"her": name == "HerReplayBuffer"}

    def _read_replay_buffer_kwargs(self, value: Any) -> dict[str, Any]:
        given = _as_dict(value or {}, "replay_buffer_kwargs")
        settings = {name: given.pop(name) for name in _HINDSIGHT & given.keys()}
        _require_usual(given, _FIXED_IN_REPLAY, "replay_buffer_kwargs")
        return settings

    def _read_model_class(self, value: Any) -> dict[str, Any]:
        if value != self._algorithm:
            raise InputError(
                f"model_class is {brief(value)}. Train that algorithm with this entry."
            )
        return {"her": True}

    def _read_policy(self, value: Any) -> dict[str, Any]:
        """The entries of her.yml are from before a Dict observation had a policy of its own."""
        outdated = value == "MlpPolicy" and "model_class" in self._entry
        return {"policy": "MultiInputPolicy" if outdated else value}

    def _read_online_sampling(self, value: Any) -> dict[str, Any]:
        if not value:
            raise InputError(
                "online_sampling is false, but goals are relabelled as they are drawn."
            )
        return {}

    def _read_monitor_kwargs(self, value: Any) -> dict[str, Any]:
        given = _as_dict(value, "monitor_kwargs")
        settings = {"log_info": given.pop("info_keywords", ())}
        _require_usual(given, {}, "monitor_kwargs")
        return settings

    def _read_env_wrapper(self, value: Any) -> dict[str, Any]:
        return from_env_wrapper(value)


def translate(
    entry: Mapping[str, Any], algorithm: str, task: str
) -> tuple[dict[str, Any], list[str]]:
    """The entry's settings, and a sentence for each thing in it that they cannot express."""
    reader, lacks = _Entry(entry, algorithm), []
    settings: dict[str, Any] = {"preset": "sb3"}
    if is_atari(task):  # the entry says what the game gets
        settings |= {"atari_preprocessing": False, "frame_stack": 1}
    for key, value in entry.items():
        try:
            own = {} if key in _HARMLESS else reader.settings_for(key, value)
        except InputError as error:
            lacks += str(error).splitlines()
        else:
            if "env_kwargs" in own.keys() & settings.keys():
                own["env_kwargs"] = {**settings["env_kwargs"], **own["env_kwargs"]}
            settings |= own
    return settings, lacks

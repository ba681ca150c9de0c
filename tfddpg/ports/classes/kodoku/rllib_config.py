"""From KODOKU's `train_config`, which holds RLlib's keys for PPO, to a league's settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.settings import Points, Settings, merge, setting

#: The group that holds our own settings by their own names. They win over the rest.
OURS = "tfddpg"
_GROUPS = "general", "environment", "training", "multiagent", "evaluation"
_RENAMED = {
    "gamma": "gamma",
    "lambda": "gae_lambda",
    "lr": "learning_rate",
    "clip_param": "clip_range",
    "vf_loss_coeff": "vf_coef",
    "entropy_coeff": "ent_coef",
    "grad_clip": "max_grad_norm",
    "sgd_minibatch_size": "batch_size",
    "num_sgd_iter": "n_epochs",
    "horizon": "max_episode_steps",
    "seed": "seed",
    "model.fcnet_hiddens": "net_arch",
    "model.fcnet_activation": "activation",
    "model.use_lstm": "recurrent",
    "model.lstm_cell_size": "gru_size",
}
_NEWER = {
    "lambda_": "lambda",
    "minibatch_size": "sgd_minibatch_size",
    "num_epochs": "num_sgd_iter",
    "num_env_runners": "num_workers",
    "num_envs_per_env_runner": "num_envs_per_worker",
}
_RLLIB_DEFAULTS = {
    "gae_lambda": 1.0,
    "learning_rate": 5e-5,
    "clip_range": 0.3,
    "vf_coef": 1.0,
    "ent_coef": 0.0,
    "max_grad_norm": None,
    "batch_size": 128,
    "n_epochs": 30,
    "net_arch": (256, 256),
    "gru_size": 256,
}
#: Values that say what we do anyway.
_AS_WE_DO = {
    "batch_mode": "truncate_episodes",
    "model": "default",
    "use_gae": True,
    "render_env": False,
}


class _Derived(Settings):
    """The keys that are more than another name."""

    algorithm: Literal["PPO"] = setting("PPO", "For SAC or MAPPO, use `tfddpg train selfplay`.")
    train_batch_size: int = setting(4000, "Environment steps in an epoch.", ge=1)
    num_workers: int = setting(0, "Multiplies the environments, all in this process.", ge=0)
    num_envs_per_worker: int = setting(1, "Environments side by side.", ge=1)
    num_gpus: float = setting(0, "Above 0, a GPU is used if there is one.", ge=0)
    lr_schedule: Annotated[Points, Field(min_length=1)] | None = setting(
        None, "[step, rate] points."
    )
    entropy_coeff_schedule: Annotated[Points, Field(min_length=1)] | None = setting(
        None, "[step, weight] points."
    )
    observation_filter: Literal["NoFilter", "MeanStdFilter"] = setting("NoFilter", "Normalising.")
    evaluation_duration: int = setting(10, "How long evaluate() plays.", ge=1)
    evaluation_duration_unit: Literal["episodes", "timesteps"] = setting("episodes", "Its unit.")
    policies_to_train: tuple[str, ...] | None = setting(None, "The names of those that learn.")


class TrainConfig(NamedTuple):
    """What a `train_config` comes to."""

    settings: dict[str, Any]
    derived: _Derived


def read_train_config(train_config: Any, ray_config: Mapping[str, Any] | None) -> TrainConfig:
    """Keys may be in KODOKU's groups or not. One notice names all that have no meaning here."""
    if not isinstance(train_config, Mapping):
        raise InputError(
            f"train_config should be the dict from json.load, but is {brief(train_config)}."
        )
    flat: dict[str, Any] = {}
    for key, value in train_config.items():
        flat |= value if key in _GROUPS and isinstance(value, Mapping) else {key: value}
    if isinstance(flat.get("model"), Mapping):
        flat |= {f"model.{key}": value for key, value in flat.pop("model").items()}
    given = {_NEWER.get(key, key): value for key, value in flat.items() if value is not None}
    ours = given.pop(OURS, {})
    own = _Derived(**{key: given.pop(key) for key in _Derived.model_fields if key in given})
    envs = max(own.num_workers, 1) * own.num_envs_per_worker
    settings: dict[str, Any] = _RLLIB_DEFAULTS | {
        "num_envs": envs,
        "n_steps": -(-own.train_batch_size // envs),
        "device": "cuda" if own.num_gpus else "cpu",
        "normalize_observations": own.observation_filter == "MeanStdFilter",
    }
    settings |= {name: given.pop(key) for key, name in _RENAMED.items() if key in given}
    schedules = (
        ("learning_rate", "lr", own.lr_schedule),
        ("ent_coef", "ent", own.entropy_coeff_schedule),
    )
    for name, short, points in schedules:
        if points:  # RLlib's hold the values themselves, and ours are factors
            settings[name] = largest = max(value for _, value in points)
            settings[f"{short}_schedule"] = [(step, x / (largest or 1)) for step, x in points]
    unused = [key for key, value in given.items() if _AS_WE_DO.get(key, given) != value]
    if unused := unused + [f"ray_config.{key}" for key in ray_config or {}]:
        notice(f"these keys have no meaning here, and are not used: {', '.join(unused)}.")
    return TrainConfig(merge(settings, ours), own)

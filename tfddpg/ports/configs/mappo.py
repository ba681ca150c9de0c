"""CommonPower's config for MAPPO, and what it means in the library's settings."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.core.errors import InputError, notice
from tfddpg.core.settings import merge, report_unused, setting, with_default
from tfddpg.ports.configs.base import PortedConfig

#: Fields that are one of the library's settings under another name, or the same.
_SAME = {
    "seed": "seed",
    "num_env_steps": "steps",
    "share_policy": "share_policy",
    "use_orthogonal": "ortho_init",
    "use_feature_normalization": "feature_norm",
    "use_proper_time_limits": "bootstrap_time_limits",
    "use_value_active_masks": "value_active_masks",
    "use_policy_active_masks": "policy_active_masks",
    "n_training_threads": "threads",
    "n_rollout_threads": "num_envs",
    "n_eval_rollout_threads": "eval_num_envs",
    "episode_length": "n_steps",
    "gain": "actor_gain",
    "recurrent_N": "gru_layers",
    "data_chunk_length": "sequence_length",
    "lr": "learning_rate",
    "critic_lr": "critic_learning_rate",
    "opti_eps": "adam_epsilon",
    "weight_decay": "weight_decay",
    "ppo_epoch": "n_epochs",
    "clip_param": "clip_range",
    "entropy_coef": "ent_coef",
    "value_loss_coef": "vf_coef",
    "gamma": "gamma",
    "stacked_frames": "frame_stack",
    "ifi": "seconds_per_frame",
    "penalty_factor": "penalty_factor",
    "log_std_init": "log_std_init",
}


def _as(field: str, default: Any) -> Any:
    return with_default(MAPPOConfig, _SAME.get(field, field), default)


class MAPPOBaseConfig(PortedConfig):
    """MAPPO over days of 24 steps. An iteration is `episode_length` steps of each environment."""

    algorithm: ClassVar[str | None] = "mappo"

    algorithm_name: Literal["mappo", "rmappo", "ippo"] = setting(
        ...,
        "mappo has central critics. rmappo also has GRUs. ippo has local critics, and GRUs as set.",
    )
    seed: int = setting(..., "Decides every random number of the run.", ge=0)
    num_env_steps: int = setting(..., "Total environment steps of the run.", ge=1)

    cuda: bool = setting(False, "Run on a GPU if there is one.")
    cuda_deterministic: bool = setting(True, "With cuda, use only operations that repeat exactly.")
    n_training_threads: int = _as("n_training_threads", 1)
    n_rollout_threads: int = _as("n_rollout_threads", 1)
    n_eval_rollout_threads: int = _as("n_eval_rollout_threads", 1)
    episode_length: int = _as("episode_length", 24)

    share_policy: bool = setting(False, "All agents use one actor and one critic.")
    use_centralized_V: bool = setting(True, "Critics see the whole team. algorithm_name decides.")
    stacked_frames: int = _as("stacked_frames", 1)
    hidden_size: int = setting(64, "Width of the hidden layers and of the GRUs.", ge=1, le=2**16)
    layer_N: int = setting(1, "Hidden layers after the first.", ge=0, le=64)
    use_ReLU: bool = setting(True, "ReLU in the hidden layers, and not tanh.")
    use_popart: bool = setting(False, "Normalise values by PopArt.")
    use_valuenorm: bool = setting(True, "Normalise values by running statistics.")
    use_feature_normalization: bool = _as("use_feature_normalization", False)
    use_orthogonal: bool = _as("use_orthogonal", True)
    gain: float = _as("gain", 0.01)
    log_std_init: float = _as("log_std_init", 0.0)
    use_recurrent_policy: bool = setting(False, "GRUs, trained on chunks of data_chunk_length.")
    use_naive_recurrent_policy: bool = setting(False, "GRUs, trained on whole rollouts.")
    recurrent_N: int = _as("recurrent_N", 1)
    data_chunk_length: int = _as("data_chunk_length", 10)

    lr: float = _as("lr", 5e-4)
    critic_lr: float = _as("critic_lr", 5e-4)
    use_linear_lr_decay: bool = setting(False, "Let both rates fall to 0 over the run.")
    opti_eps: float = _as("opti_eps", 1e-5)
    weight_decay: float = _as("weight_decay", 0.0)
    ppo_epoch: int = _as("ppo_epoch", 15)
    num_mini_batch: int = setting(1, "Updates in each pass over a rollout.", ge=1)
    clip_param: float = _as("clip_param", 0.2)
    use_clipped_value_loss: bool = setting(True, "Clip values too, by clip_param.")
    entropy_coef: float = _as("entropy_coef", 0.01)
    value_loss_coef: float = _as("value_loss_coef", 1.0)
    use_max_grad_norm: bool = setting(True, "Clip gradients to max_grad_norm.")
    max_grad_norm: float = _as("max_grad_norm", 10.0)
    gamma: float = _as("gamma", 0.99)
    use_gae: bool = setting(True, "Use gae_lambda, and not plain discounted returns.")
    gae_lambda: float = _as("gae_lambda", 0.95)
    use_proper_time_limits: bool = _as("use_proper_time_limits", False)
    use_huber_loss: bool = setting(True, "Use huber_delta, and not half the squared error.")
    huber_delta: float = _as("huber_delta", 10.0)
    use_value_active_masks: bool = _as("use_value_active_masks", False)
    use_policy_active_masks: bool = _as("use_policy_active_masks", False)
    penalty_factor: float = _as("penalty_factor", 0.0)

    log_interval: int = setting(1, "Iterations between points on the loss curves.", ge=1)
    use_eval: bool = setting(False, "Evaluate during training.")
    eval_interval: int = setting(25, "Iterations between evaluations.", ge=1)
    eval_episodes: int = _as("eval_episodes", 32)
    ifi: float = _as("ifi", 0.1)

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.use_popart and "use_valuenorm" not in self.model_fields_set:
            self.__dict__["use_valuenorm"] = False
        if self.use_popart and self.use_valuenorm:
            raise ValueError(
                "use_popart and use_valuenorm exclude each other, but both are true. Turn one off."
            )
        return self

    def _memory(self) -> tuple[bool, bool]:
        """Whether there are GRUs, and whether they are trained on whole rollouts."""
        if self.algorithm_name != "ippo":
            return self.algorithm_name == "rmappo", False
        naive = self.use_naive_recurrent_policy and not self.use_recurrent_policy
        return naive or self.use_recurrent_policy, naive

    def unused_settings(self) -> dict[str, str]:
        """Fields that others leave without an effect, each with the reason."""
        (recurrent, naive), name = self._memory(), self.algorithm_name
        decided = {
            "use_centralized_V": name != "ippo",
            "use_recurrent_policy": recurrent and not naive,
            "use_naive_recurrent_policy": naive,
        }
        unused = {
            field: f"with algorithm_name={name} and these flags it is {value}"
            for field, value in decided.items()
            if getattr(self, field) != value
        }
        switches = {
            "use_eval": "eval_interval eval_episodes n_eval_rollout_threads",
            "use_gae": "gae_lambda",
            "use_huber_loss": "huber_delta",
            "use_max_grad_norm": "max_grad_norm",
            "cuda": "cuda_deterministic",
        }
        for switch, fields in switches.items():
            if not getattr(self, switch):
                unused |= dict.fromkeys(fields.split(), f"{switch} is false")
        if not recurrent:
            unused |= dict.fromkeys(["recurrent_N", "data_chunk_length"], "there is no GRU")
        if naive:
            unused["data_chunk_length"] = "naive recurrence trains on whole rollouts"
        return unused

    def as_layer(self) -> dict[str, Any]:
        """The fields that were set, since `read` translates them together with other layers."""
        return self.model_dump(exclude_unset=True)

    def to_settings(self) -> dict[str, Any]:
        recurrent, naive = self._memory()
        rollout, unused = self.episode_length * self.n_rollout_threads, self.unused_settings()
        settings = {
            own: getattr(self, field) for field, own in _SAME.items() if field not in unused
        }
        running = "running" if self.use_valuenorm else "none"
        settings |= {
            "preset": "sb3",
            "device": "cuda" if self.cuda else "cpu",
            "deterministic_ops": self.cuda and self.cuda_deterministic,
            "central_critic": self.algorithm_name != "ippo",
            "net_arch": [self.hidden_size] * (self.layer_N + 1),
            "activation": "relu" if self.use_ReLU else "tanh",
            "value_norm": "popart" if self.use_popart else running,
            "recurrent": recurrent,
            "lr_schedule": "linear" if self.use_linear_lr_decay else "constant",
            "clip_range_vf": self.clip_param if self.use_clipped_value_loss else None,
            "max_grad_norm": self.max_grad_norm if self.use_max_grad_norm else None,
            "gae_lambda": self.gae_lambda if self.use_gae else 1.0,
            "huber_delta": self.huber_delta if self.use_huber_loss else None,
            "log_every": self.log_interval * rollout,
            "eval_every": self.eval_interval * rollout * self.use_eval,
        }
        settings |= {"gru_size": self.hidden_size} if recurrent else {}
        settings |= {"sequence_length": self.episode_length} if naive else {}
        settings |= {"eval_episodes": self.eval_episodes} if self.use_eval else {}
        return settings | {"batch_size": self._batch_size(MAPPOConfig(**settings))}

    def _batch_size(self, config: MAPPOConfig) -> int:
        if self.num_mini_batch > config.sequences:
            raise InputError(
                f"num_mini_batch={self.num_mini_batch} needs at least that many steps, or with a "
                f"GRU sequences, but a rollout has {config.sequences}. Lower it, or raise "
                "n_rollout_threads."
            )
        each = -(-config.sequences // self.num_mini_batch)
        if (count := -(-config.sequences // each)) != self.num_mini_batch:
            notice(f"num_mini_batch={self.num_mini_batch} does not fit, and becomes {count}.")
        return each * config.steps_per_sequence


def read(layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The library's settings. If a layer holds `algorithm_name`, they may be in either spelling.

    One of the library's names then also sets its field, and so what is derived from that.
    """
    if not any("algorithm_name" in layer for layer in layers):
        return merge(*layers)
    fields, given, own = MAPPOBaseConfig.model_fields, dict[str, Any](), dict[str, Any]()
    for layer in layers:
        for name in layer.keys() & fields:
            own.pop(_SAME.get(name, name), None)
        wider = {"share_policy": "alike", "max_grad_norm": None, "huber_delta": None}
        ported = {k: v for k, v in layer.items() if k in fields and wider.get(k, ...) != v}
        own = merge(own, {name: value for name, value in layer.items() if name not in ported})
        given |= ported
        given |= {
            field: own[name] for field, name in _SAME.items() if name != field and own.get(name)
        }
    given |= {"use_eval": True} if own.get("eval_every") else {}
    unset = {"seed": 0, "num_env_steps": MAPPOConfig.model_fields["steps"].default}
    config = MAPPOBaseConfig(**unset | given)
    report_unused(config.unused_settings(), config, given)
    left_out = {_SAME[field] for field in unset.keys() - given.keys()}  # a resumed run has its own
    return {k: v for k, v in config.to_settings().items() if k not in left_out} | own

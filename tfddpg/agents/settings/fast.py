"""`preset=fast`: one rule for all tasks, which spends cheap steps to save updates."""

from typing import Any

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.spec import EnvSpec

#: Enough copies that acting costs little beside stepping, and the updates for one step of each.
_COPIES, _UPDATES = 16, 6


def off_policy(config: OffPolicyConfig, envs: int | None) -> dict[str, Any]:
    """What SAC, TQC, TD3 and DDPG share. Any number of copies gets as many updates per step."""
    envs = envs or _COPIES
    given = config.model_fields_set
    length = config.train_freq if "train_freq" in given else -(-_COPIES // envs)
    return {
        "steps": 500_000,
        "eval_every": 25_000,
        "num_envs": envs,
        "train_freq": length,
        "gradient_steps": max(1, round(_UPDATES * envs * length / _COPIES)),
        "learning_starts": 5_000,
        "net_arch": (128, 128),
        "critic_net_arch": None if "net_arch" in given else (256, 128),
        "layer_norm": False,
        "mixed_precision": True,
        "batch_size": 128,
        "learning_rate": 1e-3,
        "tau": 0.02,
        "n_steps": 3,
        "n_step_recency": 0.5,
        "sample_recency": 2.0,
    }


def deterministic(config: OffPolicyConfig, envs: int | None) -> dict[str, Any]:
    """TD3's and DDPG's. With no entropy to keep them exploring, they need more noise."""
    own = {"noise_sigma": 0.3, "n_steps": 5, "normalize_observations": True}
    return off_policy(config, envs) | own


def ppo(spec: EnvSpec, envs: int | None) -> dict[str, Any]:
    """Short rollouts of many copies. Choices bear larger steps and a longer horizon than Boxes."""
    continuous = any(leaf.kind == "Box" for leaf in spec.solo.action.leaves.values())
    envs = envs or (16 if continuous else 32)
    own = (
        {"learning_rate": 1e-3, "gamma": 0.995, "gae_lambda": 0.95, "log_std_init": -1.0}
        if continuous
        else {"learning_rate": 3e-3, "gamma": 0.999, "gae_lambda": 0.97}
    )
    return own | {
        "steps": 1_000_000,
        "eval_every": 50_000,
        "num_envs": envs,
        "n_steps": max(32, (2048 if continuous else 1024) // envs),
        "batch_size": 256,
        "n_epochs": 8,
        "activation": "relu",
        "normalize_observations": True,
        "normalize_rewards": True,
    }

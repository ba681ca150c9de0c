"""The rows of the speed benchmark. Every library reads its settings from here."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    """One comparison, in Stable-Baselines3's names for the settings."""

    algorithm: str
    env: str
    settings: dict[str, Any]
    block: int  # steps timed at a stretch
    peers: tuple[str, ...]
    own_env: str | None = None  # the same task written in TensorFlow, which only tfddpg can run


def _row(
    algorithm: str, env: str, width: int, batch: int, train_freq: int, block: int, **more: Any
) -> Row:
    settings = {
        "net_arch": [width, width],
        "batch_size": batch,
        "train_freq": train_freq,
        "gradient_steps": train_freq,
        "learning_starts": 100,
        "learning_rate": 1e-3 if env == "Pendulum-v1" else 1e-4,
        "buffer_size": 100_000,
        "gamma": 0.99,
        "tau": 0.005,
        "n_steps": 1,
        **more,
    }
    # SBX has no policy for images in these algorithms.
    return Row(
        algorithm, env, settings, block, ("sb3", "sbx") if env == "Pendulum-v1" else ("sb3",)
    )


def _ppo_row(envs: int, batch: int, block: int, own_env: str | None = None) -> Row:
    settings = {
        "net_arch": [64, 64],
        "num_envs": envs,
        "n_steps": 128,
        "batch_size": batch,
        "n_epochs": 4,
        "learning_rate": 3e-4,
    }
    return Row("ppo", "CartPole-v1", settings, block, ("sb3", "sbx"), own_env)


def _dqn_row(env: str, block: int, **more: Any) -> Row:
    """Stable-Baselines3's defaults, at the epsilon of most of a run."""
    settings = {"net_arch": [64, 64], "batch_size": 32, "train_freq": 4, "gradient_steps": 1}
    settings |= {"learning_starts": 100, "buffer_size": 100_000, "exploration_initial_eps": 0.05}
    return Row("dqn", env, settings | more, block, ("sb3",))


#: RL Zoo's network and target interval. Both libraries apply their own standard preprocessing.
ATARI = "PongNoFrameskip-v4"
_AS_FOR_ATARI = {"policy": "CnnPolicy", "net_arch": [], "target_update_interval": 1000}

ROWS = {
    "dqn-64": _dqn_row("CartPole-v1", 4000),
    "dqn-256-freq256": _dqn_row(
        "CartPole-v1", 1024, net_arch=[256, 256], batch_size=64, train_freq=256, gradient_steps=128
    ),
    "dqn-atari": _dqn_row(ATARI, 200, **_AS_FOR_ATARI),
    "bfloat16-dqn-atari": _dqn_row(ATARI, 200, mixed_precision=True, **_AS_FOR_ATARI),
    "ddpg-64-freq1": _row("ddpg", "Pendulum-v1", 64, 64, 1, 500),
    "ddpg-64-freq50": _row("ddpg", "Pendulum-v1", 64, 64, 50, 500),
    "ddpg-256-freq1": _row("ddpg", "Pendulum-v1", 256, 256, 1, 200),
    "ddpg-256-freq50": _row("ddpg", "Pendulum-v1", 256, 256, 50, 200),
    "ddpg-pixels-freq1": _row("ddpg", "PixelReach-v0", 256, 32, 1, 50, share_encoder=True),
    "ddpg-pixels-freq50": _row("ddpg", "PixelReach-v0", 256, 32, 50, 50, share_encoder=True),
    "ddpg-pixels-unshared": _row("ddpg", "PixelReach-v0", 256, 32, 1, 50, share_encoder=False),
    # Only tfddpg multiplies in bfloat16 in such rows, and only on a processor that has it.
    "bfloat16-pixels": _row(
        "ddpg", "PixelReach-v0", 256, 32, 1, 50, share_encoder=True, mixed_precision=True
    ),
    "td3-256-freq1": _row("td3", "Pendulum-v1", 256, 256, 1, 150),
    "sac-256-freq1": _row("sac", "Pendulum-v1", 256, 256, 1, 100),
    **{
        f"bfloat16-{name}-256": _row(name, "Pendulum-v1", 256, 256, 1, block, mixed_precision=True)
        for name, block in {"ddpg": 200, "td3": 150, "sac": 100}.items()
    },
    "ppo-8-gymnasium": _ppo_row(8, 256, 10_240),
    "ppo-8-tensorflow": _ppo_row(8, 256, 10_240, "TFCartPole-v0"),
    "ppo-1024-tensorflow": _ppo_row(1024, 4096, 131_072, "TFCartPole-v0")._replace(peers=()),
}

NOISE_SIGMA = 0.1
FEATURES = 512  # the dense layer after the convolutions, as in CnnPolicy

"""The rows of the speed benchmark for teams. Both libraries read their settings from here."""

from typing import Any, NamedTuple

ENVS, WIDTHS, FORAGING = 8, [64, 64], "lbforaging:Foraging-8x8-2p-2f-coop-v3"


class Row(NamedTuple):
    """One comparison on simple_spread_v4: separate networks, and critics that see everyone."""

    algorithm: str
    settings: dict[str, Any]
    block: int  # steps timed at a stretch
    in_graph: bool = False  # tfddpg runs TFSpread-v0 in its place
    foraging: bool = False  # the task is `FORAGING`, for both


_MADDPG = {
    "train_freq": 5,
    "batch_size": 256,
    "learning_starts": 320,
    "buffer_size": 100_000,
    "learning_rate": 1e-3,
    "gamma": 0.95,
    "tau": 0.01,
    "max_grad_norm": 0.5,
    "noise_sigma": 0.2,
}
_MAPPO = {
    "n_steps": 200,
    "batch_size": 400,
    "n_epochs": 4,
    "learning_rate": 7e-4,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "max_grad_norm": 10.0,
}
_QMIX = {
    "train_freq": 4,
    "gradient_steps": 2,
    "batch_size": 256,
    "learning_starts": 320,
    "buffer_size": 100_000,
    "learning_rate": 5e-4,
    "gamma": 0.99,
    "target_update_interval": 2_000,
    "max_grad_norm": 10.0,
    "exploration_steps": 0,
    "exploration_final_eps": 0.05,
    "mixing_dim": 32,
}
ROWS = {
    "maddpg-each-step": Row("maddpg", _MADDPG | {"gradient_steps": 40}, 200),
    "maddpg-every-4": Row("maddpg", _MADDPG | {"gradient_steps": 10}, 400),
    "mappo-mpe2": Row("mappo", _MAPPO, 1600),
    "mappo-tensorflow": Row("mappo", _MAPPO, 1600, in_graph=True),
    "foraging-mappo": Row("mappo", _MAPPO, 3200, foraging=True),
    "foraging-qmix": Row("qmix", _QMIX, 1600, foraging=True),
}

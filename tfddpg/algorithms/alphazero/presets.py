"""AlphaZero's settings for any turn-based game, and for those that it has been tuned on."""

FOR_GAMES = {
    "steps": 40_000,
    "num_envs": 64,
    "train_freq": 1,
    "gradient_steps": 8,
    "gamma": 1.0,
    "buffer_size": 20_000,
    "learning_starts": 500,
    "epsilon": 0.1,
    "eval_every": 10_000,
    "eval_episodes": 20,
    "eval_num_envs": 20,
    "log_every": 1_000,
}
_COMPILED = FOR_GAMES | {
    "num_envs": 256,
    "train_freq": 2,
    "batch_size": 256,
    "num_simulations": 32,
    "learning_rate": 2e-3,
    "lr_schedule": "linear",
    "learning_starts": 5_000,
    "eval_episodes": 100,
    "eval_num_envs": 50,
    "log_every": 10_000,
}
_TIC_TAC_TOE = _COMPILED | {
    "steps": 100_000,
    "net_arch": (64,),
    "eval_every": 25_000,
    "eval_opponent": "minimax",
}
_CONNECT_FOUR = _COMPILED | {
    "steps": 4_000_000,
    "net_arch": (192,),
    "mixed_precision": True,
    "epsilon": 0.25,  # so that it also knows positions that good play avoids
    "q_scaling": "bounds",
    "value_scale": 0.15,
    "td_lambda": 0.7,
    "buffer_size": 400_000,
    "eval_simulations": 800,
    "eval_search": "puct",
    "eval_policy_temperature": 4.0,  # the policy is so sure that a long search would stay narrow
    "eval_every": 1_000_000,
    "eval_episodes": 20,
    "eval_opponent": "minimax:4",
}

PRESETS: dict[str, dict[str, object]] = {
    "tictactoe_v3": {**_TIC_TAC_TOE},
    "TFTicTacToe-v0": {**_TIC_TAC_TOE},
    "connect_four_v3": {**_CONNECT_FOUR},
    "TFConnectFour-v0": {**_CONNECT_FOUR},
}

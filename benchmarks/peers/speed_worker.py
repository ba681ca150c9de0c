"""Trains one library on one row, a block of steps at a time, whenever `speed.py` says so.

Usage: speed_worker.py LIBRARY ROW THREADS FOLDER. It answers each line on standard input with the
seconds that the next block took. Its first answer, unasked, is the time from building the agent
to the end of the first block with updates, which includes compiling.
"""

import sys

from benchmarks.peers.turns import Turns
from benchmarks.speed.speed_rows import ATARI, FEATURES, NOISE_SIGMA, ROWS, Row

NOISY = ("ddpg", "td3")
#: The default goes by the clock, which runs on while the peers have their turns.
CHECKPOINT_EVERY = 50_000


def turns_for(row: Row) -> Turns:
    """Its first block begins once updates do."""
    return Turns(row.block, row.settings.get("learning_starts", 0))


def ours(row: Row, folder: str) -> None:
    """The real loop, with logging and checkpoints on. Like the peers, it does not evaluate."""
    import tfddpg
    import tfddpg.runtime.backend

    config = {**row.settings, "eval_every": 0, "layer_norm": False, "preset": "none"}
    config["checkpoint_every"] = CHECKPOINT_EVERY
    if row.algorithm == "dqn":
        config["preset"] = "sb3"
    if row.algorithm in NOISY:
        config["noise_sigma"] = NOISE_SIGMA
    if "share_encoder" in config:
        config["features_dim"] = FEATURES
    turns = turns_for(row)
    tfddpg.train(
        row.algorithm,
        row.own_env or row.env,
        steps=10_000_000,
        dir=folder,
        config=config,
        callback=lambda progress: turns(progress.time_step),
    )


def peer(library: str, row: Row, threads: int, folder: str) -> None:
    """Stable-Baselines3 or SBX, logging to TensorBoard."""
    import gymnasium
    import numpy as np
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import VecFrameStack

    import tfddpg.envs.builtin  # noqa: F401

    torch.set_num_threads(threads)
    module = __import__("stable_baselines3" if library == "sb3" else "sbx")
    settings = dict(row.settings)
    settings.pop("mixed_precision", None)
    policy_kwargs = {"net_arch": settings.pop("net_arch")}
    if "share_encoder" in settings:
        policy_kwargs["share_features_extractor"] = settings.pop("share_encoder")
        policy_kwargs["features_extractor_kwargs"] = {"features_dim": FEATURES}
    settings.pop("policy", None)
    if row.env == ATARI:
        env = VecFrameStack(make_atari_env(f"ale_py:{ATARI}"), 4)
    else:
        env = make_vec_env(
            lambda: gymnasium.make(row.env, disable_env_checker=True), settings.pop("num_envs", 1)
        )
    if row.algorithm in NOISY:
        zeros = np.zeros(env.action_space.shape)
        settings["action_noise"] = NormalActionNoise(zeros, zeros + NOISE_SIGMA)
    turns = turns_for(row)

    class TakeTurns(BaseCallback):
        going = True

        def _on_rollout_start(self) -> None:  # the last round's updates are done by now
            if library == "sbx":  # JAX returns before it has computed
                import jax

                jax.block_until_ready(self.model.policy.actor_state.params)
            self.going = turns(self.model.num_timesteps)

        def _on_step(self) -> bool:
            return self.going

    model = getattr(module, row.algorithm.upper())(
        "CnnPolicy" if len(env.observation_space.shape) == 3 else "MlpPolicy",
        env,
        policy_kwargs=policy_kwargs,
        tensorboard_log=folder,
        device="cpu",
        seed=0,
        **settings,
    )
    model.learn(10_000_000, callback=TakeTurns())


if __name__ == "__main__":
    library, name, threads, folder = sys.argv[1:]
    sys.stdout = sys.stderr
    if library == "tfddpg":
        ours(ROWS[name], folder)
    else:
        peer(library, ROWS[name], int(threads), folder)

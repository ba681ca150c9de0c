"""`speed_worker.py` for self-play on the symmetric battlefield, with RLlib as the peer."""

import runpy
import sys
from itertools import count

import numpy as np

from benchmarks import ROOT
from benchmarks.peers.turns import Turns
from benchmarks.tasks.battlefield_numpy import Battle

ENVS, ROLLOUT, MINIBATCH, EPOCHS, WIDTHS = 64, 8_192, 2_048, 4, [64, 64]
BLOCKS = {"tfddpg": 8 * ROLLOUT, "kodoku": ROLLOUT, "rllib": ROLLOUT}


def turns_of(library: str, warm_up: int = 0) -> Turns:
    return Turns(BLOCKS[library], warm_up)


def ours(row: str, folder: str) -> None:
    """The real loop, with logging and checkpoints on. Timing begins once the pool is full."""
    import tfddpg

    pool = int(row.partition("-")[2])
    config = {"num_envs": ENVS, "n_steps": ROLLOUT // ENVS, "batch_size": MINIBATCH}
    config |= {"n_epochs": EPOCHS, "net_arch": WIDTHS, "symmetric": True, "pool_size": pool}
    config |= {"eval_every": 0, "preset": "none", "checkpoint_every": 1_000_000}
    if pool:
        filling = config | {"snapshot_every": ROLLOUT, "log_every": 10**9}
        tfddpg.train("selfplay", steps=pool * ROLLOUT, dir=folder, config=filling)
    config |= {"log_every": 50_000} | ({"snapshot_every": 500_000} if pool else {})
    turns = turns_of("tfddpg", pool * ROLLOUT)
    options = {"steps": 10**9, "dir": folder, "config": config}
    tfddpg.train("selfplay", **options, callback=lambda progress: turns(progress.time_step))


def kodoku(folder: str) -> None:
    """Its environments are stepped from Python, one by one."""
    from tfddpg import KODOKUTrainer, SimpleBattlefieldEnv_Sym

    config = {"num_envs_per_worker": ENVS, "train_batch_size": ROLLOUT, "num_sgd_iter": EPOCHS}
    config |= {"sgd_minibatch_size": MINIBATCH, "model": {"fcnet_hiddens": WIDTHS}}
    trainer = KODOKUTrainer(folder, SimpleBattlefieldEnv_Sym, config, lambda: ("default", {}))
    turns = turns_of("kodoku")
    for epoch in count(1):
        trainer.train(epoch, epoch - 1)
        if not turns(epoch * ROLLOUT):
            return


def rllib_env(_: object):
    """The same rules in plain Python, which for one environment is faster than TensorFlow."""
    from gymnasium.spaces import Box
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    class Env(MultiAgentEnv):
        def __init__(self) -> None:
            super().__init__()
            self.battle, self.rng = Battle(symmetric=True), np.random.default_rng()
            self.possible_agents = self.agents = list(self.battle.agents)
            self.observation_spaces = dict.fromkeys(self.agents, Box(0, 1, (18,)))
            self.action_spaces = dict.fromkeys(self.agents, Box(-1, 1, (2,)))

        def reset(self, *, seed=None, options=None):
            self.battle.reset(self.rng)
            self.agents, self.time = list(self.possible_agents), 0
            return {agent: self.battle.observe(agent) for agent in self.agents}, {}

        def step(self, actions):
            (rewards, over), acted = self.battle.step(actions), list(actions)
            self.time += 1
            ends = {agent: over or self.battle.units[agent][2] <= 0 for agent in acted}
            seen = {agent: self.battle.observe(agent) for agent in acted}
            cuts = {"__all__": not over and self.time >= self.battle.rules["timelimit"]}
            return seen, {a: rewards[a] for a in acted}, ends | {"__all__": over}, cuts, {}

    return Env()


def rllib(row: str, threads: int) -> None:
    """One shared policy, and no KL penalty, which we do not compute either."""
    loopback = runpy.run_path(str(ROOT / "tfddpg/run/remote/loopback.py"))
    with loopback["self_contained"]():
        train_rllib(row, threads, loopback["LOCAL_NODE"])


def train_rllib(row: str, threads: int, node: dict) -> None:
    import ray
    import torch
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

    here = {"env_vars": {"PYTHONPATH": str(ROOT)}}
    local = node | {"_node_ip_address": "127.0.0.1"}
    ray.init(address="local", num_cpus=threads + 1, runtime_env=here, log_to_driver=False, **local)
    ray.tune.register_env("battlefield", rllib_env)
    runners = threads if row == "runners" else 0
    algorithm = (
        PPOConfig()
        .environment("battlefield")
        .env_runners(
            num_env_runners=runners,
            num_envs_per_env_runner=ENVS // max(runners, 1),
            sample_timeout_s=600,
        )
        .multi_agent(policies={"common"}, policy_mapping_fn=lambda *_, **__: "common")
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=WIDTHS, vf_share_layers=False))
        .training(
            train_batch_size_per_learner=ROLLOUT,
            minibatch_size=MINIBATCH,
            num_epochs=EPOCHS,
            use_kl_loss=False,
        )
        .build_algo()
    )
    torch.set_num_threads(threads)
    turns = turns_of("rllib")
    while turns(int(algorithm.train()["num_env_steps_sampled_lifetime"])):
        pass
    ray.shutdown()


if __name__ == "__main__":
    library, name, threads, folder = sys.argv[1:]
    sys.stdout = sys.stderr
    if library == "rllib":
        rllib(name, int(threads))
    elif library == "kodoku":
        kodoku(folder)
    else:
        ours(name, folder)

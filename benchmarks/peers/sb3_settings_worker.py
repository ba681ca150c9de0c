"""What Stable-Baselines3's models really hold, in our names. It runs in the peers' interpreter.

With no argument it prints the defaults of each algorithm and policy as JSON. With the folder of RL
Zoo's files it prints each entry's values, after the Zoo's own code has read the entry.
"""

import inspect
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
import yaml
from gymnasium import spaces
from rl_zoo3 import ALGOS
from rl_zoo3.exp_manager import ExperimentManager
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

ALGORITHMS = "a2c", "ddpg", "dqn", "ppo", "qrdqn", "sac", "td3", "tqc"
POLICIES = "MlpPolicy", "CnnPolicy", "MultiInputPolicy"
#: Arguments that `held` reads from elsewhere in a model, and those that change nothing learnt.
READ_OTHERWISE = (
    "self policy env learning_rate train_freq clip_range clip_range_vf action_noise policy_kwargs "
    "target_entropy ent_coef use_rms_prop rms_prop_eps replay_buffer_class replay_buffer_kwargs "
    "rollout_buffer_class rollout_buffer_kwargs optimize_memory_usage stats_window_size "
    "tensorboard_log verbose seed device _init_setup_model"
)


class Spaces(gym.Env):
    """Those that suit an algorithm and a policy."""

    def __init__(self, algorithm: str, policy: str) -> None:
        vector, image = spaces.Box(-1, 1, (3,)), spaces.Box(0, 255, (36, 36, 1), np.uint8)
        goals = spaces.Dict(achieved_goal=vector, desired_goal=vector, image=image)
        self.observation_space = dict(zip(POLICIES, (vector, image, goals), strict=True))[policy]
        self.action_space = spaces.Discrete(2) if "dqn" in algorithm else spaces.Box(-1, 1, (2,))


def _layers(network: torch.nn.Module) -> list[torch.nn.Linear]:
    return [x for x in network.modules() if isinstance(x, torch.nn.Linear)]


def _networks(policy) -> dict:
    """Widths are read from the layers that were built."""
    if hasattr(policy, "mlp_extractor"):
        actor, critic = policy.mlp_extractor.policy_net, policy.mlp_extractor.value_net
        actor, critic, owner = _layers(actor), _layers(critic), policy
        own = {"ortho_init": policy.ortho_init, "squash_output": policy.squash_output}
        own["scale_actions"] = False
    elif hasattr(policy, "critic"):
        owner, critics = policy.actor, policy.critic.q_networks
        actor = _layers(owner.latent_pi) if hasattr(owner, "latent_pi") else _layers(owner.mu)[:-1]
        critic, own = _layers(critics[0])[:-1], {"n_critics": len(critics)}
        own["share_encoder"] = policy.share_features_extractor
        own["output_init"] = None
    else:
        owner = next(policy.children())
        actor = critic = _layers(list(owner.children())[-1])[:-1]
        own = {"n_quantiles": getattr(policy, "n_quantiles", 1), "output_init": None}
    if hasattr(policy, "mlp_extractor"):
        own["share_encoder"] = policy.share_features_extractor
    if hasattr(getattr(policy, "critic", None), "n_quantiles"):
        own["n_quantiles"] = policy.critic.n_quantiles
    if hasattr(owner, "log_std_init"):
        own["log_std_init"] = owner.log_std_init
    if encoder := _layers(owner.features_extractor):
        own["features_dim"] = encoder[-1].out_features
    return own | {
        "net_arch": [layer.out_features for layer in actor],
        "critic_widths": [layer.out_features for layer in critic],
        "activation": policy.activation_fn.__name__.lower(),
        "layer_norm": any(isinstance(x, torch.nn.LayerNorm) for x in policy.modules()),
    }


def _noise(noise) -> dict:
    """By what the process does: its first step's spread, and how much of a state it forgets."""
    if not isinstance(noise, OrnsteinUhlenbeckActionNoise):
        return {"noise": "gaussian", "noise_sigma": float(noise._sigma[0]) if noise else 0.0}
    noise.noise_prev = np.zeros(2)
    np.random.seed(0)
    step = noise()[0]
    noise.noise_prev = np.ones(2)
    np.random.seed(0)
    kept = noise()[0] - step
    sigma = step / np.random.RandomState(0).normal()
    return {"noise": "ou", "noise_sigma": float(sigma), "noise_theta": float(1 - kept)}


def held(model) -> dict:
    """Every argument of its constructor, and what its policy was built as."""
    names = inspect.signature(type(model).__init__).parameters.keys() - READ_OTHERWISE.split()
    found = {name: getattr(model, name) for name in sorted(names)} | _networks(model.policy)
    for name, schedule in ("learning_rate", "lr_schedule"), ("clip_range", "clip_schedule"):
        function = getattr(model, "lr_schedule" if name == "learning_rate" else name, None)
        if function:
            found |= {name: function(1), schedule: "constant" if function(0) else "linear"}
    if hasattr(model, "clip_range_vf"):
        found["clip_range_vf"] = model.clip_range_vf and model.clip_range_vf(1)
    if hasattr(model, "train_freq"):
        found["train_freq"] = model.train_freq.frequency
        found["her"] = isinstance(replay := model.replay_buffer, HerReplayBuffer)
        if found["her"]:
            found["n_sampled_goal"], found["her_extra_reward"] = replay.n_sampled_goal, False
            found["goal_selection_strategy"] = replay.goal_selection_strategy.name.lower()
    if hasattr(model, "log_ent_coef"):
        learnt = found["learn_ent_coef"] = model.log_ent_coef is not None
        found["ent_coef"] = (model.log_ent_coef.exp() if learnt else model.ent_coef_tensor).item()
        found["target_entropy"] = None if model.target_entropy == -2 else model.target_entropy
        found["policy_delay"] = 1
    elif hasattr(model, "ent_coef"):
        found["ent_coef"] = model.ent_coef
    if hasattr(model, "target_policy_noise"):
        found |= _noise(model.action_noise) | {"saturation_penalty": 0, "action_penalty": 0}
    if hasattr(model, "exploration_rate"):
        found |= {"double_q": False, "dueling": False}
    if type(model).__name__ == "A2C":
        optimiser = model.policy.optimizer
        found["use_rms_prop"] = "RMSprop" in type(optimiser).__name__
        found["rms_prop_tf_like"] = "TFLike" in type(optimiser).__name__
        found["rms_prop_eps"] = optimiser.defaults["eps"]
    if type(model).__name__ == "DDPG":
        assert found.pop("n_critics") == 1 and model.policy_delay == 1
    return found


def defaults() -> dict:
    """By `ALGORITHM POLICY`."""
    return {
        f"{name} {policy}": held(ALGOS[name](policy, Spaces(name, policy), device="cpu"))
        for name in ALGORITHMS
        for policy in POLICIES
    }


def _as_the_zoo_reads(algorithm: str, entry: dict) -> dict:
    if algorithm == "her":  # the Zoo has dropped this form, for HerReplayBuffer
        algorithm, relabelling = (
            entry.pop("model_class"),
            ("n_sampled_goal", "goal_selection_strategy"),
        )
        entry |= {"replay_buffer_class": "HerReplayBuffer", "policy": "MultiInputPolicy"}
        entry["replay_buffer_kwargs"] = {name: entry.pop(name) for name in relabelling}
    for name in ("env_wrapper", "online_sampling", "max_episode_length"):
        entry.pop(name, None)
    zoo = ExperimentManager.__new__(ExperimentManager)
    vars(zoo).update(verbose=0, n_timesteps=0, n_evaluations=1, normalize=False, frame_stack=1)
    vars(zoo).update(normalize_kwargs={}, algo=algorithm, env_kwargs={})
    arguments, env = zoo._preprocess_hyperparams(entry)[0], Spaces(algorithm, entry["policy"])
    arguments = zoo._preprocess_action_noise(arguments, {}, env)
    return held(ALGOS[algorithm](env=env, device="cpu", **arguments)) | {
        "steps": zoo.n_timesteps,
        "num_envs": zoo.n_envs,
        "frame_stack": zoo.frame_stack,
        "normalize_observations": zoo.normalize and zoo.normalize_kwargs.get("norm_obs", True),
        "normalize_rewards": zoo.normalize and zoo.normalize_kwargs.get("norm_reward", True),
    }


def entries(folder: Path) -> dict:
    """By `FILE ENTRY`."""
    return {
        f"{path.name} {name}": _as_the_zoo_reads(path.stem, dict(entry))
        for path in sorted(folder.glob("*.yml"))
        for name, entry in yaml.safe_load(path.read_text()).items()
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        answer = entries(Path(sys.argv[1])) if sys.argv[1:] else defaults()
    print(json.dumps(answer))

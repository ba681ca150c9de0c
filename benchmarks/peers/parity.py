"""Records one update of each of Stable-Baselines3's algorithms, on weights and a batch of ours.

Give the peers' Python `-m benchmarks.peers.parity`. It writes `tests/stored/parity-*.json`,
which the tests hold our losses and gradients to without needing PyTorch.
"""

import json

import gymnasium
import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.type_aliases import ReplayBufferSamples, RolloutBufferSamples

from benchmarks import ROOT

SIZE, WIDTH, GAMMA, TAU, RATE = 6, 5, 0.9, 0.1, 0.01


class Task(gymnasium.Env):
    """Only its spaces are used."""

    observation_space = gymnasium.spaces.Box(-9, 9, (3,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))


def by_our_names(name: str, network: torch.nn.Module, pick) -> dict[str, np.ndarray]:
    """`pick(parameter)` for each parameter. SAC's mean and log_std layers are our one output."""
    layers = [module for module in network.modules() if isinstance(module, torch.nn.Linear)]
    arrays = {}
    for label, group in {"layer0": layers[:1], "layer1": layers[1:2], "output": layers[2:]}.items():
        arrays[f"{name}/{label}/kernel"] = np.hstack([pick(x.weight).numpy().T for x in group])
        arrays[f"{name}/{label}/bias"] = np.hstack([pick(x.bias).numpy() for x in group])
    if isinstance(getattr(network, "log_std", None), torch.nn.Parameter):
        arrays[f"{name}/log_std"] = pick(network.log_std).numpy().copy()
    return arrays


def build(algorithm: str, task: Task, rng: np.random.Generator, policy: dict, **options):
    """A model with our weights."""
    home = sb3_contrib if algorithm in ("tqc", "qrdqn") else stable_baselines3
    model = getattr(home, algorithm.upper())(
        "MlpPolicy",
        task,
        policy_kwargs={"net_arch": [WIDTH, WIDTH], **policy},
        learning_rate=RATE,
        gamma=GAMMA,
        device="cpu",
        **options,
    )
    model.set_logger(Logger(None, []))
    for parameter in model.policy.parameters():
        parameter.data = torch.tensor(rng.normal(0.05, 0.3, parameter.shape), dtype=torch.float32)
    return model


def write(name: str, data: dict) -> None:
    """One file."""
    data = {"source": f"stable-baselines3 {stable_baselines3.__version__}", **data}
    text = json.dumps(data, default=lambda array: np.array(array.tolist()).round(8).tolist())
    (ROOT / "tests" / "stored" / f"parity-{name}.json").write_text(text)


def fix_batch(model, rng: np.random.Generator, draw_actions) -> dict[str, torch.Tensor]:
    """Have the replay always give one batch."""
    batch = {
        "observations": rng.normal(size=(SIZE, 3)),
        "actions": draw_actions(),
        "next_observations": rng.normal(size=(SIZE, 3)),
        "dones": np.arange(SIZE)[:, None] % 3 == 0,
        "rewards": rng.normal(size=(SIZE, 1)),
    }
    tensors = {name: torch.tensor(value, dtype=torch.float32) for name, value in batch.items()}
    model.replay_buffer.sample = lambda *_, **__: ReplayBufferSamples(**tensors)
    return tensors


def record_dqn(name: str, **policy) -> None:
    """DQN or QR-DQN, with a gradient large enough to be clipped."""
    task, rng = Task(), np.random.default_rng(0)
    task.action_space = gymnasium.spaces.Discrete(3)
    model = build(name, task, rng, policy, max_grad_norm=0.3, batch_size=SIZE)
    online, target = model.policy.children()

    def gather(label: str, network: torch.nn.Module, pick=lambda x: x.detach()) -> dict:
        """Theirs has the outputs by quantile and then by action, and ours the other way."""
        arrays, count = by_our_names(label, network, pick), policy.get("n_quantiles", 1)
        for key in (f"{label}/output/kernel", f"{label}/output/bias"):
            table = arrays[key].reshape(*arrays[key].shape[:-1], count, 3)
            arrays[key] = table.swapaxes(-1, -2).reshape(arrays[key].shape)
        return arrays

    batch = fix_batch(model, rng, lambda: rng.integers(3, size=(SIZE, 1)))
    before = gather("critic", online) | gather("target/critic", target)
    model.train(gradient_steps=1, batch_size=SIZE)
    settings = {"net_arch": [WIDTH, WIDTH], "gamma": GAMMA, "learning_rate": RATE, **policy}
    data = {
        "settings": settings | {"max_grad_norm": 0.3, "batch_size": SIZE},
        "batch": batch,
        "before": before,
        "losses": [model.logger.name_to_value["train/loss"]],
        "gradients": gather("critic", online, lambda parameter: parameter.grad),
        "after": gather("critic", online),
    }
    write(name, data)


def record_off_policy(name: str, seed: int = 0, **options) -> None:
    """TD3, SAC or SB3-Contrib's TQC.

    The seed must give no action that is all but at a bound. There Stable-Baselines3 adds 1e-6 to
    the slope of tanh, whereas our density is exact.
    """
    algorithm, rng = name.partition("-")[0], np.random.default_rng(seed)
    policy = {"n_quantiles": 4} if algorithm == "tqc" else {}
    model = build(algorithm, Task(), rng, policy, tau=TAU, **options)
    online = {"actor": model.actor}
    online |= {f"critic/{k}": q for k, q in enumerate(model.critic.q_networks)}
    targets = {f"target/critic/{k}": q for k, q in enumerate(model.critic_target.q_networks)}
    if algorithm == "td3":
        targets["target/actor"] = model.actor_target

    def gather(networks: dict, pick=lambda parameter: parameter.detach()) -> dict:
        return {k: v for n, net in networks.items() for k, v in by_our_names(n, net, pick).items()}

    tensors = fix_batch(model, rng, lambda: rng.uniform(-1, 1, (SIZE, 2)))
    torch.manual_seed(0)
    streams = ["target"] if algorithm == "td3" else ["action", "next_action"]
    normal = {stream: torch.empty(SIZE, 2).normal_() for stream in streams}
    if options.get("use_sde"):
        torch.manual_seed(0)
        normal = {"sde": torch.empty(WIDTH, 2).normal_()}
    before = gather(online | targets)
    torch.manual_seed(0)
    model.train(gradient_steps=1, batch_size=SIZE)

    moments = model.actor.optimizer.state | model.critic.optimizer.state
    gradients = gather(online, lambda parameter: moments[parameter]["exp_avg"] / 0.1)
    if algorithm != "td3":
        gradients["temperature/log"] = model.log_ent_coef.grad
    data = {
        "settings": {"net_arch": [WIDTH, WIDTH], "gamma": GAMMA, "tau": TAU, "learning_rate": RATE},
        "batch": tensors,
        "normal": normal,
        "before": before,
        "losses": [model.logger.name_to_value[f"train/{n}_loss"] for n in ("critic", "actor")],
        "gradients": gradients,
        "after": gather(online | targets),
    }
    write(name, data)


def record_on_policy(name: str, action_space: gymnasium.Space, squash=False, **options) -> None:
    """A2C, or PPO with old log-probabilities and values far enough off that both clips bite."""
    task, rng, size = Task(), np.random.default_rng(0), 4 * SIZE
    task.action_space = action_space
    algorithm, policy_kwargs = name.partition("-")[0], {"squash_output": squash}
    options |= {"n_steps": size} | (
        {"batch_size": size, "n_epochs": 1} if algorithm == "ppo" else {}
    )
    options |= {"ent_coef": 0.1, "vf_coef": 0.7}
    if name == "a2c-tf-like":
        policy_kwargs |= {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
    model = build(algorithm, task, rng, policy_kwargs, **options)
    policy = model.policy
    actor = torch.nn.ModuleList([policy.mlp_extractor.policy_net, policy.action_net])
    actor.log_std = getattr(policy, "log_std", None)
    critic = torch.nn.ModuleList([policy.mlp_extractor.value_net, policy.value_net])

    def gather(pick=lambda parameter: parameter.detach()) -> dict:
        return by_our_names("actor", actor, pick) | by_our_names("critic", critic, pick)

    def noise(*shape: int) -> torch.Tensor:
        return torch.tensor(rng.normal(size=shape), dtype=torch.float32)

    action_space.seed(0)
    observations, advantages = noise(size, 3), noise(size)
    actions = torch.tensor(np.array([action_space.sample() for _ in range(size)]))
    with torch.no_grad():
        values, log_p, _ = policy.evaluate_actions(observations, actions)
    values, log_p = values[:, 0] + 0.3 * noise(size), log_p + 0.3 * noise(size)
    batch = RolloutBufferSamples(
        observations, actions, values, log_p, advantages, values + advantages
    )
    model.rollout_buffer.get = lambda *_, **__: [batch]
    before = gather()
    model.train()
    logged = ["policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction"]
    logged = logged if algorithm == "ppo" else ["policy_loss", "value_loss", "entropy_loss"]
    data = {
        "settings": {"net_arch": [WIDTH, WIDTH], "learning_rate": RATE, "squash_output": squash},
        "options": options,
        "batch": batch._asdict(),
        "before": before,
        "losses": [model.logger.name_to_value[f"train/{tag}"] for tag in logged],
        "gradients": gather(lambda parameter: parameter.grad),
        "after": gather(),
    }
    write(name, data)


if __name__ == "__main__":
    record_off_policy("td3", policy_delay=1, target_policy_noise=0.6)
    record_off_policy("sac", ent_coef="auto_0.3")
    record_off_policy("sac-sde", ent_coef="auto_0.3", use_sde=True)
    record_off_policy("tqc", seed=1, ent_coef="auto_0.3", top_quantiles_to_drop_per_net=1)
    record_on_policy("ppo-box", Task.action_space, clip_range_vf=0.2)
    record_on_policy("ppo-choices", gymnasium.spaces.MultiDiscrete([2, 3]), max_grad_norm=100)
    record_on_policy("ppo-sde", Task.action_space, use_sde=True, normalize_advantage=False)
    record_on_policy("ppo-squashed", Task.action_space, squash=True, use_sde=True, clip_range=0.1)
    record_on_policy("a2c-box", Task.action_space)
    record_on_policy(
        "a2c-tf-like", gymnasium.spaces.MultiDiscrete([2, 3]), normalize_advantage=True
    )
    record_dqn("dqn")
    record_dqn("qrdqn", n_quantiles=4)

"""Records one Stable-Baselines3 update of TD3 and of SAC, on weights and a batch of our own.

Run it with the peers' interpreter. It writes `tests/stored/parity-*.json`, which the tests hold our
losses and gradients to without needing PyTorch.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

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
    return arrays


def record(algorithm: str, **options) -> None:
    """Write one algorithm's file."""
    rng = np.random.default_rng(0)
    model = getattr(stable_baselines3, algorithm.upper())(
        "MlpPolicy",
        Task(),
        policy_kwargs={"net_arch": [WIDTH, WIDTH]},
        learning_rate=RATE,
        gamma=GAMMA,
        tau=TAU,
        device="cpu",
        **options,
    )
    model.set_logger(Logger(None, []))
    for parameter in model.policy.parameters():
        parameter.data = torch.tensor(rng.normal(0.05, 0.3, parameter.shape), dtype=torch.float32)
    online = {"actor": model.actor}
    online |= {f"critic/{k}": q for k, q in enumerate(model.critic.q_networks)}
    targets = {f"target/critic/{k}": q for k, q in enumerate(model.critic_target.q_networks)}
    if algorithm == "td3":
        targets["target/actor"] = model.actor_target

    def gather(networks: dict, pick=lambda parameter: parameter.detach()) -> dict:
        return {k: v for n, net in networks.items() for k, v in by_our_names(n, net, pick).items()}

    batch = {
        "observations": rng.normal(size=(SIZE, 3)),
        "actions": rng.uniform(-1, 1, (SIZE, 2)),
        "next_observations": rng.normal(size=(SIZE, 3)),
        "dones": np.arange(SIZE)[:, None] % 3 == 0,
        "rewards": rng.normal(size=(SIZE, 1)),
    }
    tensors = {name: torch.tensor(value, dtype=torch.float32) for name, value in batch.items()}
    model.replay_buffer.sample = lambda *_, **__: ReplayBufferSamples(**tensors)
    torch.manual_seed(0)
    streams = ["target"] if algorithm == "td3" else ["action", "next_action"]
    normal = {stream: torch.empty(SIZE, 2).normal_() for stream in streams}
    before = gather(online | targets)
    torch.manual_seed(0)
    model.train(gradient_steps=1, batch_size=SIZE)

    moments = model.actor.optimizer.state | model.critic.optimizer.state
    gradients = gather(online, lambda parameter: moments[parameter]["exp_avg"] / 0.1)
    if algorithm == "sac":
        gradients["temperature/log"] = model.log_ent_coef.grad
    data = {
        "source": f"stable-baselines3 {stable_baselines3.__version__}",
        "settings": {"net_arch": [WIDTH, WIDTH], "gamma": GAMMA, "tau": TAU, "learning_rate": RATE},
        "batch": tensors,
        "normal": normal,
        "before": before,
        "losses": [model.logger.name_to_value[f"train/{n}_loss"] for n in ("critic", "actor")],
        "gradients": gradients,
        "after": gather(online | targets),
    }
    text = json.dumps(data, default=lambda array: np.array(array.tolist()).round(8).tolist())
    (Path(__file__).parents[1] / "tests" / "stored" / f"parity-{algorithm}.json").write_text(text)


if __name__ == "__main__":
    record("td3", policy_delay=1, target_policy_noise=0.6)
    record("sac", ent_coef="auto_0.3")

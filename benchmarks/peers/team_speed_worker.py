"""`speed_worker.py` for MADDPG, MAPPO and QMIX, with TorchRL as the peer."""

import sys
import time
from functools import partial

from benchmarks.peers.speed_worker import CHECKPOINT_EVERY, turns_for
from benchmarks.peers.turns import Turns
from benchmarks.speed.team_speed_rows import ENVS, FORAGING, ROWS, WIDTHS, Row


def foraging():
    """Level-Based Foraging as a PettingZoo environment, which is how the peer takes a team."""
    import gymnasium as gym
    from pettingzoo import ParallelEnv

    class Foraging(ParallelEnv):
        possible_agents = ["agent_0", "agent_1"]  # noqa: RUF012

        def __init__(self):
            self.env, self.metadata = gym.make(FORAGING, disable_env_checker=True), {}
            self.agents = self.possible_agents

        def observation_space(self, agent):
            return self.env.observation_space[0]

        def action_space(self, agent):
            return self.env.action_space[0]

        def by_agent(self, *results):
            return tuple(dict(zip(self.agents, each, strict=True)) for each in results)

        def reset(self, seed=None, options=None):
            return self.by_agent(self.env.reset(seed=seed)[0], [{}, {}])

        def step(self, actions):
            seen, rewards, ended, *_ = self.env.step([int(actions[a]) for a in self.agents])
            return self.by_agent(seen, rewards, [bool(ended)] * 2, [False] * 2, [{}, {}])

    return Foraging()


def make_env(row: Row, turns: Turns):
    """The row's task, with a clock around all that it does. MADDPG acts continuously."""
    from mpe2 import simple_spread_v4

    def timed(method):
        def call(*arguments, **keywords):
            began = time.perf_counter()
            result = method(*arguments, **keywords)
            turns.inside += time.perf_counter() - began
            return result

        return call

    continuous = row.algorithm == "maddpg"
    env = (
        foraging() if row.foraging else simple_spread_v4.parallel_env(continuous_actions=continuous)
    )
    env.step, env.reset = timed(env.step), timed(env.reset)
    return env


def ours(row: Row, folder: str) -> None:
    """The real loop, with logging and checkpoints on. Like the peer, it does not evaluate."""
    import tfddpg
    import tfddpg.runtime.backend

    config = {"num_envs": ENVS, "net_arch": WIDTHS, "use_state": False, "eval_every": 0}
    config["checkpoint_every"] = CHECKPOINT_EVERY
    turns, env = turns_for(row), "TFSpread-v0" if row.in_graph else None
    if row.foraging:  # as a user's run does, it steps the copies on both cores
        env, config = FORAGING, config | {"subprocesses": 1, "step_in_main": True}
    tfddpg.train(
        row.algorithm,
        env or (lambda: make_env(row, turns)),
        steps=10_000_000,
        dir=folder,
        config=config | row.settings | {"preset": "none"},
        callback=lambda progress: turns(progress.time_step),
    )


def _network(inputs: int, outputs: int, activation, *, central: bool, agents: int = 3):
    from torchrl.modules import MultiAgentMLP

    return MultiAgentMLP(
        inputs,
        outputs,
        n_agents=agents,
        centralized=central,
        share_params=False,
        num_cells=WIDTHS,
        activation_class=activation,
    )


def _by_agent(batch):
    """The losses want the end of an episode beside each agent's reward."""
    for flag in ("done", "terminated"):
        if ("next", "agent", flag) not in batch.keys(True):
            like = batch["next", "agent", "reward"]
            batch["next", "agent", flag] = batch["next", flag].unsqueeze(-1).expand_as(like)
    return batch


SEEN, ACTION, REWARD = (("agent", name) for name in ("observation", "action", "reward"))
ENDS = {"reward": REWARD, "done": ("agent", "done"), "terminated": ("agent", "terminated")}


def _maddpg(env, settings):
    """TorchRL's MADDPG: the policy that explores, and a function that learns from a batch."""
    import torch
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl.data import LazyTensorStorage, ReplayBuffer
    from torchrl.modules import AdditiveGaussianModule
    from torchrl.objectives import DDPGLoss, SoftUpdate, ValueEstimators

    layers = torch.nn.Sequential(_network(18, 5, torch.nn.ReLU, central=False), torch.nn.Sigmoid())
    actor = TensorDictModule(layers, [SEEN], [ACTION])
    sigma = settings["noise_sigma"] / 2  # these actions span 1, not 2
    noise = AdditiveGaussianModule(
        env.full_action_spec_unbatched[ACTION], sigma, sigma, action_key=ACTION
    )
    value = ("agent", "value")
    critic = TensorDictModule(_network(23, 1, torch.nn.ReLU, central=True), [SEEN, ACTION], [value])
    loss = DDPGLoss(actor, critic, delay_actor=True)
    loss.set_keys(state_action_value=value, **ENDS)
    loss.make_value_estimator(ValueEstimators.TD0, gamma=settings["gamma"])
    targets = SoftUpdate(loss, tau=settings["tau"])
    weights = [
        list(params.flatten_keys().values())
        for params in (loss.actor_network_params, loss.value_network_params)
    ]
    adam = torch.optim.Adam([*weights[0], *weights[1]], settings["learning_rate"])
    storage = LazyTensorStorage(settings["buffer_size"])
    replay = ReplayBuffer(storage=storage, batch_size=settings["batch_size"])

    def learn(batch) -> None:
        replay.extend(_by_agent(batch).reshape(-1))
        if len(replay) < settings["learning_starts"]:
            return
        for _ in range(settings["gradient_steps"]):
            losses = loss(replay.sample())
            (losses["loss_actor"] + losses["loss_value"]).backward()
            for own in weights:
                torch.nn.utils.clip_grad_norm_(own, settings["max_grad_norm"])
            adam.step()
            adam.zero_grad()
            targets.step()

    return TensorDictSequential(actor, noise), learn


def _sizes(env):
    """The agents, the length of an observation, and the options of an action."""
    agents, seen = env.observation_spec[SEEN].shape[-2:]
    return agents, seen, env.full_action_spec[ACTION].space.n


def _qmix(env, settings):
    """The same for TorchRL's QMIX. Its mixer's weights come from one layer, and ours from two."""
    import torch
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl.data import LazyTensorStorage, ReplayBuffer
    from torchrl.modules import EGreedyModule, QMixer, QValueModule, SafeSequential
    from torchrl.objectives import HardUpdate, QMixerLoss, ValueEstimators

    (agents, seen, options), spec = _sizes(env), env.full_action_spec_unbatched
    values, chosen = ("agent", "action_value"), ("agent", "chosen_action_value")
    layers = _network(seen, options, torch.nn.ReLU, central=False, agents=agents)
    greedy = QValueModule(action_value_key=values, out_keys=[ACTION, values, chosen], spec=spec)
    network = SafeSequential(TensorDictModule(layers, [SEEN], [values]), greedy)
    epsilon = settings["exploration_final_eps"]
    explore = EGreedyModule(spec, epsilon, epsilon, action_key=ACTION)
    mixer = QMixer((agents, seen), settings["mixing_dim"], agents, "cpu")
    mixer = TensorDictModule(mixer, [chosen, SEEN], ["chosen_action_value"])
    loss = QMixerLoss(network, mixer, delay_value=True)
    loss.set_keys(action_value=values, local_value=chosen, action=ACTION)
    loss.make_value_estimator(ValueEstimators.TD0, gamma=settings["gamma"])
    each = ENVS * settings["train_freq"] // settings["gradient_steps"]
    targets = HardUpdate(
        loss, value_network_update_interval=settings["target_update_interval"] // each
    )
    adam = torch.optim.Adam(loss.parameters(), settings["learning_rate"])
    storage = LazyTensorStorage(settings["buffer_size"])
    replay = ReplayBuffer(storage=storage, batch_size=settings["batch_size"])

    def learn(batch) -> None:
        batch["next", "reward"] = batch["next", *REWARD].mean(-2)
        replay.extend(batch.reshape(-1))
        if len(replay) < settings["learning_starts"]:
            return
        for _ in range(settings["gradient_steps"]):
            loss(replay.sample())["loss"].backward()
            torch.nn.utils.clip_grad_norm_(loss.parameters(), settings["max_grad_norm"])
            adam.step()
            adam.zero_grad()
            targets.step()

    return TensorDictSequential(network, explore), learn


def _mappo(env, settings):
    """The same for TorchRL's MAPPO."""
    import torch
    from tensordict.nn import TensorDictModule
    from torchrl.modules import ProbabilisticActor
    from torchrl.objectives import ClipPPOLoss, ValueEstimators

    logits, value = ("agent", "logits"), ("agent", "value")
    agents, seen, options = _sizes(env)
    network = partial(_network, seen, activation=torch.nn.Tanh, agents=agents)
    actor = ProbabilisticActor(
        TensorDictModule(network(options, central=False), [SEEN], [logits]),
        in_keys={"logits": logits},
        out_keys=[ACTION],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(network(1, central=True), [SEEN], [value])
    loss = ClipPPOLoss(
        actor, critic, clip_epsilon=settings["clip_range"], entropy_coeff=settings["ent_coef"]
    )
    loss.set_keys(action=ACTION, value=value, **ENDS)
    loss.make_value_estimator(
        ValueEstimators.GAE, gamma=settings["gamma"], lmbda=settings["gae_lambda"]
    )
    adam = torch.optim.Adam(loss.parameters(), settings["learning_rate"])

    def learn(batch) -> None:
        with torch.no_grad():
            params = loss.critic_network_params, loss.target_critic_network_params
            loss.value_estimator(_by_agent(batch), params=params[0], target_params=params[1])
        rows = batch.reshape(-1)
        for _ in range(settings["n_epochs"]):
            for places in torch.randperm(len(rows)).split(settings["batch_size"]):
                losses = loss(rows[places])
                (
                    losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                ).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), settings["max_grad_norm"])
                adam.step()
                adam.zero_grad()

    return actor, learn


def peer(row: Row, threads: int) -> None:
    """TorchRL's collector, replay and losses, with no logging."""
    import torch
    from tensordict.nn import set_composite_lp_aggregate
    from torchrl.collectors import Collector
    from torchrl.envs import PettingZooWrapper, SerialEnv

    torch.set_num_threads(threads)
    set_composite_lp_aggregate(False).set()
    turns, settings = turns_for(row), row.settings
    env = SerialEnv(ENVS, lambda: PettingZooWrapper(make_env(row, turns)))
    policy, learn = {"maddpg": _maddpg, "mappo": _mappo, "qmix": _qmix}[row.algorithm](
        env, settings
    )
    size = ENVS * (settings.get("train_freq") or settings["n_steps"])
    for number, batch in enumerate(Collector(env, policy, frames_per_batch=size), 1):
        learn(batch)
        if not turns(number * size):
            return


if __name__ == "__main__":
    library, name, threads, folder = sys.argv[1:]
    sys.stdout = sys.stderr
    if library == "tfddpg":
        ours(ROWS[name], folder)
    else:
        peer(ROWS[name], int(threads))

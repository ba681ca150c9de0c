"""`DDPG`, for a loop that the user writes. It learns and saves as the command does."""

import os
import time
from pathlib import Path
from typing import Any
from weakref import proxy

import numpy as np

from tfddpg.algorithms.ddpg.agent import DDPGLearner
from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.policy import NoisyPolicy
from tfddpg.algorithms.shared.off_policy import OffPolicyAgent
from tfddpg.algorithms.shared.off_policy_config import least_bytes_per_step
from tfddpg.classic.arguments import Sizes, numbers
from tfddpg.classic.keeper import Keeper
from tfddpg.classic.networks import ActorNetwork, CriticNetwork
from tfddpg.classic.noise import OUNoise
from tfddpg.classic.replay_buffer import ReplayBuffer, one_row
from tfddpg.core.errors import InputError, RunError, notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.memory import gigabytes, memory_budget
from tfddpg.core.records import State, under
from tfddpg.core.spaces import EnvSpec, Space
from tfddpg.data.host_replay import HostReplay
from tfddpg.ops.actions import BoxActions, require_bounded
from tfddpg.run.plan import require_same
from tfddpg.run.settings import mention_changes, mention_idle, resumed_settings
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import RunFolder
from tfddpg.storage.run_writer import versions


class DDPG:
    """DDPG that is told each transition. The constructor resumes from the newest checkpoint.

    Args:
        state_dim: The side of square images, `(height, width)`, or the length of a vector.
        state_channel: The images' channels; 0 or None for a vector.
        action_dim: The length of an action.
        action_low, action_high: The bounds of actions, as numbers or one for each dimension.
        dir: The run's folder. By default `models_ddpg/DDPG-84x84x4-2-seed0`, by the sizes.
        settings: Learning settings, as `tfddpg config ddpg` lists them.

    Attributes:
        time_step: The number of the next step, from 1. A checkpoint is named for the last step
            done, so a run resumes at the saved step plus one.
    """

    def __init__(
        self,
        state_dim: int | tuple[int, int],
        state_channel: int | None,
        action_dim: int,
        *,
        action_low: Any = -1.0,
        action_high: Any = 1.0,
        dir: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.state_dim, self.state_channel, self.action_dim = state_dim, state_channel, action_dim
        self._sizes = Sizes(state_dim, state_channel, action_dim)
        self._action_space = _action_space(action_dim, action_low, action_high)
        self._box = BoxActions(self._action_space)
        self.config = self._sizes.config(settings)
        self._name = f"DDPG-{self._sizes}"
        default = Path("models_ddpg") / f"{self._name}-seed{self.config.seed}"
        self._keeper = Keeper(RunFolder(Path(dir or default).expanduser().absolute()))
        self.dir = self._keeper.folder.path
        try:
            stored = self._newest()
            if stored:
                self.config, changes = resumed_settings(
                    DDPGConfig, stored.manifest.config, settings, self.dir
                )
                mention_changes(changes)
            self._build(settings)
            if stored:
                self._load(stored)
            else:
                self._keeper.begin(self._identity())
        except BaseException:
            self.close()
            raise

    def _build(self, settings: dict[str, Any]) -> None:
        config, sizes = self.config, (self.state_dim, self.state_channel, self.action_dim)
        self.critic_network = CriticNetwork(None, *sizes, config=config)
        self.actor_network = ActorNetwork(None, *sizes, config=config, critic=self.critic_network)
        self._read_states = self.critic_network.read_states = self.actor_network.read_states
        self._assemble("uint8")
        self.replay_buffer: ReplayBuffer = _AgentsBuffer(proxy(self))
        theta = config.noise_theta if config.noise == "ou" else 1.0
        self.exploration_noise = OUNoise(
            self.action_dim, 0, theta, config.noise_sigma, seed=config.seed
        )
        self.time_step = 1
        self._begin_episode()
        self._just_loaded, self._graph_logged = False, False
        mention_idle(config, self._agent.policy.spec, settings)
        needed = config.buffer_size * least_bytes_per_step(
            self._agent.policy.layout, self.action_dim
        )
        if needed > memory_budget():
            notice(
                f"a replay of {config.buffer_size:,} steps takes at least {gigabytes(needed)}, "
                f"and there is memory for {gigabytes(memory_budget())}. Pass a smaller buffer_size "
                "if this run will be long."
            )

    def _assemble(self, dtype: str) -> None:
        """Put a replay for this kind of state around the networks."""
        spec = EnvSpec.single(self._sizes.space(dtype), self._action_space)
        policy = NoisyPolicy(spec, self.config, self.actor_network.online)
        self.actor_network.normalise = self.critic_network.normalise = policy.normalise
        learner = DDPGLearner(self.actor_network, self.critic_network)
        self._agent = OffPolicyAgent(self.config, policy, learner, grow=True)

    def _begin_episode(self) -> None:
        self.episode_reward, self._first = 0.0, True
        self._began: float | None = None

    def action(self, state: Any) -> np.ndarray:
        """The [A] action for one state, without noise."""
        return self._box.to_units(self.actor_network.action(state)).astype(np.float32)

    def noise_action(self, state: Any) -> np.ndarray:
        """The [A] action with exploration noise, inside the bounds."""
        noisy = self.actor_network.action(state) + self.exploration_noise.noise()
        return self._box.to_units(noisy).astype(np.float32)

    def perceive(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        done: bool,
        truncated: bool = False,
    ) -> None:
        """Store a transition, train once the replay holds `learning_starts`, log, and save.

        Either flag ends the episode. With `truncated` it was a time limit, whatever `done` says,
        and the value of `next_state` still counts.
        """
        config, step = self.config, self.time_step
        try:
            reward = self._store(state, action, reward, next_state, done, truncated)
        except InputError as error:
            raise InputError(f"Step {step} was not stored: {error}") from None
        self.episode_reward += reward
        self._began = began = self._began or time.monotonic()
        if self._replay.count >= config.learning_starts and step % config.train_freq == 0:
            for _ in range(config.updates_per_round):
                self.train()
        if done or truncated or step % config.log_every == 0:
            points = {"reward": self.episode_reward, "living_time": time.monotonic() - began}
            self._keeper.log.scalars(step, points)
        if done or truncated:
            self.exploration_noise.reset()
            self._begin_episode()
        self.time_step += 1
        if self._keeper.after_step(step, self._agent, config):
            self.save_network()

    @property
    def _replay(self) -> HostReplay:
        assert isinstance(self._agent.replay, HostReplay)
        return self._agent.replay

    def _store(
        self, state: Any, action: Any, reward: Any, next_state: Any, done: Any, truncated: Any
    ) -> float:
        dtype = self._read_states.dtype or self._sizes.dtype_of(state)
        before = self._read_states([state], "state", dtype)
        after = self._read_states([next_state], "next_state", dtype)
        scaled = self._box.from_units(numbers(action, (self.action_dim,), "action"))
        row = one_row(before, scaled, reward, after, bool(done) and not truncated, self._first)
        if self._read_states.dtype is None:
            self._settle(dtype)
        if self._just_loaded and not self._first:
            last = under("next_inputs", self._replay.read(np.array([self._replay.count - 1])))
            if not all(np.array_equal(last[key], before[key]) for key in before):
                self._begin_episode()  # the user's environment was not restored with the agent
                row["first"][0] = True
        self._agent.store(row)
        self._just_loaded, self._first = False, bool(done or truncated)
        return float(row["reward"][0])

    def _settle(self, dtype: str) -> None:
        """The first state stored decides whether images are kept as bytes or as floats."""
        if self._agent.policy.spec.solo.observation.dtype != dtype:
            self._assemble(dtype)
        self._read_states.dtype = dtype

    def train(self) -> None:
        """One update of the critic, the actor and their targets, on a batch from the replay."""
        if not self._replay.size:
            raise InputError("train() needs transitions in the replay. Call perceive() first.")
        try:
            self._agent.update()
        except RunError as error:
            raise RunError(f"Stopped at step {self.time_step}: {error}.") from None
        if not self._graph_logged:
            self._keeper.log.graph(self._agent.graph())
            self._graph_logged = True

    def save_network(self) -> None:
        """Save everything: networks, optimisers, replay, noise and counters."""
        keep = self.config.keep_checkpoints
        self._keeper.save(self._identity(), self.time_step - 1, self._parts(), keep)

    save = save_network

    def load_network(self) -> None:
        """Return to the newest checkpoint, `time_step` included. With none, nothing changes."""
        if stored := self._newest():
            self._load(stored)

    def load_time_step(self) -> None:
        """Set `time_step` to the newest checkpoint's step plus one. With none, nothing changes."""
        if stored := self._newest():
            self.time_step = stored.manifest.time_step + 1

    def close(self) -> None:
        """Release the folder to other processes. It does not save."""
        self._keeper.close()

    def _identity(self) -> Identity:
        return Identity(
            algorithm="ddpg",
            env=self._name,
            env_typed=None,
            env_make_up=self._name,
            spaces=self._agent.policy.spec.to_json(),
            config=self.config.to_json(),
            versions=versions(),
        )

    def _parts(self) -> dict[str, Stateful]:
        return self._agent.parts() | {"driver": self}

    def _newest(self) -> Checkpoint | None:
        folder = self._keeper.folder
        if not folder.checkpoints():
            if folder.leftovers() and folder.described_env() != self._name:
                folder.require_unused()
            return None
        stored = folder.newest()
        require_same(folder, "environment", stored.manifest.env, self._name)
        actions = EnvSpec.from_json(stored.manifest.spaces).solo.action
        require_same(folder, "action space", actions, self._action_space)
        return stored

    def _load(self, stored: Checkpoint) -> None:
        self._settle(EnvSpec.from_json(stored.manifest.spaces).solo.observation.dtype)
        self._keeper.resume(stored, self._parts())
        if not self._replay.count:
            self._read_states.dtype = None
        self.time_step, self._just_loaded = stored.manifest.time_step + 1, True

    def state(self) -> State:
        """The episode in progress and the noise. Noise of the user's own making is not saved."""
        noise = self.exploration_noise
        meta = {
            "episode_reward": self.episode_reward,
            "seconds": self._began and time.monotonic() - self._began,
            "first": self._first,
            "graph_logged": self._graph_logged,
            "batch_draws": self.replay_buffer.draws,
        }
        if isinstance(noise, OUNoise):
            return State({"noise": noise.state, "noise_draws": np.array(noise.draws)}, meta)
        return State({}, meta)

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        meta, noise = state.meta, self.exploration_noise
        self.episode_reward, self._first = meta["episode_reward"], meta["first"]
        self._began = meta["seconds"] and time.monotonic() - meta["seconds"]
        self._graph_logged, self.replay_buffer.draws = meta["graph_logged"], meta["batch_draws"]
        if isinstance(noise, OUNoise) and state.arrays:
            noise.state, noise.draws = state.arrays["noise"], int(state.arrays["noise_draws"])


class _AgentsBuffer(ReplayBuffer):
    """The replay that a `DDPG` trains on. Its actions come back scaled to [-1, 1]."""

    def __init__(self, owner: DDPG) -> None:
        super().__init__(owner.config.buffer_size, seed=owner.config.seed)
        self._owner = owner

    @property
    def replay(self) -> HostReplay:
        return self._owner._replay

    def add(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        done: bool,
        truncated: bool = False,
    ) -> None:
        self._owner._store(state, action, reward, next_state, done, truncated)


def _action_space(size: int, low: Any, high: Any) -> Space:
    try:
        space = Space.leaf("Box", (size,), "float32", low, high)
    except (ValueError, TypeError):
        space = None
    if space is None or not (space.low <= space.high).all():
        raise InputError(
            f"action_low and action_high should be numbers, or {size} numbers each, with low not "
            f"above high, but are {low} and {high}."
        )
    require_bounded(space, "DDPG", "this agent")
    return space

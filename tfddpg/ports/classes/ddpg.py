"""`DDPG`, for a loop that the user writes. It learns and saves as the command does."""

import os
from typing import Any
from weakref import proxy

import numpy as np

from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.learner import DDPGLearner
from tfddpg.algorithms.ddpg.policy import DDPGPolicy
from tfddpg.core.records import State
from tfddpg.core.spec import EnvSpec
from tfddpg.data.replay import Replay
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import BoxActions
from tfddpg.ports.classes.arguments import Sizes, action_box, numbers
from tfddpg.ports.classes.checkpointer import require_same
from tfddpg.ports.classes.driver import Driver
from tfddpg.ports.classes.networks import ActorNetwork, CriticNetwork
from tfddpg.ports.classes.noise import OUNoise
from tfddpg.ports.classes.replay_buffer import ReplayBuffer, one_row
from tfddpg.runtime.devices import on_device
from tfddpg.storage.checkpoint import Checkpoint


class DDPG(Driver[DDPGConfig]):
    """DDPG that is told each transition. The constructor resumes from the newest checkpoint.

    Args:
        state_dim: The side of square images, `(height, width)`, or the length of a vector.
        state_channel: The images' channels; 0 or None for a vector.
        action_dim: The length of an action.
        action_low, action_high: The bounds of actions, as numbers or one for each dimension.
        dir: The run's folder. By default `models_ddpg/DDPG-84x84x4-2-seed0`, by the sizes.
        settings: Learning settings, as `tfddpg config ddpg` lists them.
    """

    _algorithm = "ddpg"
    _agent: OffPolicyAgent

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
        self._action_space = action_box(action_dim, action_low, action_high, "DDPG")
        self._box = BoxActions(self._action_space)
        super().__init__(f"DDPG-{self._sizes}", dir, self._sizes.config(settings), settings)

    def _build(self) -> None:
        config, sizes = self.config, (self.state_dim, self.state_channel, self.action_dim)
        self.critic_network = CriticNetwork(None, *sizes, config=config)
        self.actor_network = ActorNetwork(None, *sizes, config=config, critic=self.critic_network)
        self.actor_network.neutral = self._box.neutral
        self._read_states = self.critic_network.read_states = self.actor_network.read_states
        self._assemble("uint8")
        self.replay_buffer: ReplayBuffer = _AgentsBuffer(proxy(self))
        theta = config.noise_theta if config.noise == "ou" else 1.0
        self.exploration_noise = OUNoise(
            self.action_dim, 0, theta, config.noise_sigma, seed=config.seed
        )

    def _require_spaces(self, stored: EnvSpec) -> None:
        require_same(
            self._checkpointer.folder, "action space", stored.solo.action, self._action_space
        )

    def _assemble(self, dtype: str) -> None:
        """Put a replay for this kind of state around the networks."""
        spec = EnvSpec.single(self._sizes.space(dtype), self._action_space)
        actor = self.actor_network.network.online
        actor.preprocessor = Preprocessor.of(spec.solo, self.config)
        policy = DDPGPolicy(spec, self.config, actor)
        self.actor_network.normalise = self.critic_network.normalise = policy.normalise
        networks = self.actor_network.network, self.critic_network.network
        learner = DDPGLearner(self.config, *networks, self._box.neutral)
        self._agent = OffPolicyAgent(self.config, policy, learner, grow=True)

    def _end_episode(self) -> None:
        self.exploration_noise.reset()
        super()._end_episode()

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
        with self._reading_a_step():
            reward = self._store(state, action, reward, next_state, done, truncated)
        self._after_storing(reward, bool(done or truncated))

    def _store(
        self, state: Any, action: Any, reward: Any, next_state: Any, done: Any, truncated: Any
    ) -> float:
        dtype = self._read_states.dtype or self._sizes.dtype_of(state)
        before = self._read_states([state], "state", dtype)
        after = self._read_states([next_state], "next_state", dtype)
        scaled = self._box.from_units(numbers(action, (self.action_dim,), "action"))
        paid, terminated = numbers(reward, (1,), "reward")[0], bool(done) and not truncated
        if self._read_states.dtype is None:
            self._settle(dtype)
        self._notice_a_new_episode(before)
        self._agent.store(one_row(before, scaled, paid, after, terminated, self._first))
        self._first = bool(done or truncated)
        return float(paid)

    def _settle(self, dtype: str) -> None:
        """The first state stored decides whether images are kept as bytes or as floats."""
        if self._agent.policy.spec.solo.observation.dtype != dtype:
            with on_device(self._device, self.config.deterministic_ops):
                self._assemble(dtype)
        self._read_states.dtype = dtype

    def _load(self, stored: Checkpoint) -> None:
        self._settle(EnvSpec.from_json(stored.manifest.spaces).solo.observation.dtype)
        super()._load(stored)
        if not self._replay.count:
            self._read_states.dtype = None

    def state(self) -> State:
        """The episode in progress and the noise. Noise of the user's own making is not saved."""
        noise = self.exploration_noise
        meta = super().state().meta | {"batch_draws": self.replay_buffer.draws}
        if isinstance(noise, OUNoise):
            return State({"noise": noise.state, "noise_draws": np.array(noise.draws)}, meta)
        return State({}, meta)

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        super().restore(state)
        noise, self.replay_buffer.draws = self.exploration_noise, state.meta["batch_draws"]
        if isinstance(noise, OUNoise) and state.arrays:
            noise.state, noise.draws = state.arrays["noise"], int(state.arrays["noise_draws"])


class _AgentsBuffer(ReplayBuffer):
    """The replay that a `DDPG` trains on. Its actions come back scaled to [-1, 1]."""

    def __init__(self, owner: DDPG) -> None:
        super().__init__(owner.config.buffer_size, seed=owner.config.seed)
        self._owner = owner

    @property
    def replay(self) -> Replay:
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

"""`MADDPG`, for a loop that the user writes. It learns and saves as the command does."""

import os
from functools import partial
from typing import Any

import numpy as np

from tfddpg.agents.learner import Batch
from tfddpg.agents.metrics import FinitenessCheck
from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.learner import MADDPGLearner
from tfddpg.algorithms.maddpg.policy import MADDPGPolicy
from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import State
from tfddpg.core.seeding import generator
from tfddpg.core.settings import report_unused
from tfddpg.nn.inputs import VECTOR
from tfddpg.ports.classes.arguments import numbers
from tfddpg.ports.classes.draws import drawing
from tfddpg.ports.classes.driver import Driver
from tfddpg.ports.classes.replay_buffer import one_row
from tfddpg.ports.classes.team_arguments import GROUP, TeamSizes, team_inputs
from tfddpg.ports.classes.team_networks import Member, Networks, OneActor
from tfddpg.run.collect.episodes import breakdown
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled, Nested


class MADDPG(Driver[MADDPGConfig]):
    """`N` agents with vector observations, each with an actor and a critic that sees everyone.

    Learn either with `perceive`, which keeps a replay, or with `update` and `update_targets` on
    samples of your own. The constructor resumes from the newest checkpoint.

    `noise` is the standard deviation of Gaussian noise on actions scaled to [-1, 1]. Discrete
    actions are one-hot, and any `noise` above 0 draws them. `batch` is accepted, but shapes decide.

    Args:
        state_size, action_size: The lengths of one agent's observation and action.
        action_low, action_high: The bounds of actions, as numbers or one for each dimension.
        discrete: Each agent picks one of `action_size` options.
        dir: The run's folder. By default `models_maddpg/MADDPG-2x24-2-seed0`, by the sizes.
        settings: Learning settings, as `tfddpg config maddpg` lists them.

    Attributes:
        maddpg_agent: Each agent's networks and optimisers.
        iter: How often the targets have moved.
    """

    _algorithm = "maddpg"
    _agent: OffPolicyAgent
    _left: np.ndarray  # [N]: whose episode the last step ended

    def __init__(
        self,
        state_size: int,
        action_size: int,
        discount_factor: float = 0.95,
        tau: float = 0.05,
        lr_actor: float = 2e-4,
        lr_critic: float = 2e-3,
        num_agents: int = 2,
        *,
        action_low: Any = -1.0,
        action_high: Any = 1.0,
        discrete: bool = False,
        dir: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.state_size, self.action_size, self.num_agents = state_size, action_size, num_agents
        self._sizes = TeamSizes(
            state_size, action_size, num_agents, action_low, action_high, discrete
        )
        self._spec = self._sizes.spec
        named = {
            "gamma": discount_factor,
            "tau": tau,
            "learning_rate": lr_actor,
            "critic_learning_rate": lr_critic,
        }
        settings = named | settings
        self.iter = self._draws = self._updates = self._trained = 0
        super().__init__(f"MADDPG-{self._sizes}", dir, self._sizes.config(settings), settings)
        self.discount_factor, self.tau = self.config.gamma, self.config.tau

    def _build(self) -> None:
        policy = MADDPGPolicy(self._spec, self.config)
        self._learner = MADDPGLearner(self.config, policy)
        self._agent = OffPolicyAgent(self.config, policy, self._learner, grow=True)
        self._networks = Networks(policy, self._learner, self._sizes, self._noise)
        self.maddpg_agent = [Member(self._networks, agent) for agent in range(self.num_agents)]
        self._update_targets = Compiled.procedure(self._learner.update_targets, "move_targets")
        self._require_finite = FinitenessCheck("Lower lr_actor and lr_critic.")
        self._update_one = {
            actor: Nested(partial(self._update_graph, actor), "update") for actor in (False, True)
        }

    def get_actors(self) -> list[OneActor]:
        """Each agent's actor."""
        return [member.actor for member in self.maddpg_agent]

    def get_target_actors(self) -> list[OneActor]:
        """Each agent's target actor."""
        return [member.target_actor for member in self.maddpg_agent]

    def _noise(self, noise: float, batch: int) -> np.ndarray:
        """[N, B, A] numbers to add to the actions, or to the logits."""
        shape, scale = (
            (self.num_agents, batch, self.action_size),
            float(numbers(noise, (), "noise")),
        )
        if scale < 0:
            raise InputError(f"noise is a standard deviation, so it cannot be {scale}.")
        if not scale:
            return np.zeros(shape, np.float32)
        with drawing:
            rng, self._draws = generator(self.config.seed, "noise", self._draws), self._draws + 1
        drawn = rng.gumbel(size=shape) if self._sizes.discrete else rng.normal(0, scale, shape)
        return drawn.astype(np.float32)

    def act(self, obs_all_agents: Any, noise: float = 0.0, batch: bool = True) -> list[np.ndarray]:
        """Each agent's [A] action for [N, S] observations, or its [B, A] for [N, B, S]."""
        seen, batched = self._sizes.observations(obs_all_agents, "obs_all_agents", agent_axis=0)
        actions = self._networks.act(seen, self._noise(noise, len(seen)))
        return list(actions if batched else actions[:, 0])

    def _batch_first(self, agent_no: int, obs_all_agents: Any) -> np.ndarray:
        if agent_no != self.num_agents:
            raise InputError(
                f"agent_no is the number of agents, {self.num_agents}, and not an index, but is "
                f"{brief(agent_no)}."
            )
        return self._sizes.observations(obs_all_agents, "obs_all_agents", agent_axis=-2)[0]

    def target_act_batch(
        self, agent_no: int, obs_all_agents: Any, noise: float = 0.0, batch: bool = True
    ) -> tf.Tensor:
        """The target actors' [N, B, A] actions for [B, N, S] observations."""
        seen = self._batch_first(agent_no, obs_all_agents)
        return self._networks.actions(seen, self._noise(noise, len(seen)), target=True)

    def target_act(
        self, agent_no: int, obs_all_agents: Any, noise: float = 0.0, batch: bool = True
    ) -> list[tf.Tensor]:
        """The same as `B` tensors of shape [N, A]."""
        return list(tf.unstack(self.target_act_batch(agent_no, obs_all_agents, noise), axis=1))

    def act_with_agent(
        self,
        agent_no: int,
        agent_id: int,
        obs_all_agents: Any,
        noise: float = 0.0,
        batch: bool = True,
    ) -> tf.Tensor:
        """The actors' [N, B, A] actions, of which only those of `agent_id` carry a gradient."""
        seen, own = (
            self._batch_first(agent_no, obs_all_agents),
            self._sizes.only(agent_id, "agent_id"),
        )
        actions = self._networks.actions(seen, self._noise(noise, len(seen)))
        return tf.where(own[:, None, None], actions, tf.stop_gradient(actions))

    def _update_graph(self, actor: bool, batch: Batch, count: tf.Tensor, only: tf.Tensor) -> Any:
        raw = batch.observation
        normalise, group = self._agent.policy.normalise, self._spec.groups[0]
        batch = batch._replace(
            observation=normalise(raw), next_observation=normalise(batch.next_observation)
        )
        self._agent.policy.track(raw, batch.weight > 0)
        only = only if self.config.members(group) else None
        losses = [self._learner.update_critics(batch, count, only).value]
        if actor:
            losses.append(self._learner.update_actors(batch, count, only).value)
        return losses

    def update(self, samples: Any, agent_number: int, update_actor: bool = True) -> None:
        """Train one agent's critic, and then its actor. Unless they share, the others do not move.

        Args:
            samples: `(obs, obs_full, action, reward, next_obs, next_obs_full, done)`, batch first.
                `reward` and `done` are [B, N].
        """
        only = self._sizes.only(agent_number, "agent_number")
        batch = self._sizes.batch(samples, self._agent.policy, self.config.gamma)
        if not self._updates:
            names = "normalize_rewards", "n_steps", "policy_delay", "prioritized_replay"
            report_unused(
                dict.fromkeys(names, "update() takes the samples as they are"),
                self.config,
                dict(self.config),
            )
        losses = self._update_one[bool(update_actor)](batch, np.array(self._updates), only)
        self._updates += 1
        self._require_finite(zip(("the critic's loss", "the actor's loss"), losses, strict=False))

    def update_targets(self) -> None:
        """Move every target the share `tau` of the way to its network."""
        self._update_targets()
        self.iter += 1

    def train(self) -> None:
        """One update of all agents and their targets, on a batch from the replay."""
        super().train()
        self._trained += 1
        self.iter += self._trained % self.config.policy_delay == 0

    def perceive(
        self, obs: Any, action: Any, reward: Any, next_obs: Any, done: Any, truncated: Any = False
    ) -> None:
        """Store a step of all agents, train once the replay holds `learning_starts`, log, and save.

        `obs` is [N, S] and `action` [N, A]. The rest are [N], or one value for all. With
        `truncated` it was a time limit, whatever `done` says. The episode ends when every agent has
        one of the flags. Until then, keep the flag on for one that has left, and it is masked.
        """
        sizes, policy = self._sizes, self._agent.policy
        with self._reading_a_step():
            seen, later = (
                numbers(x, (1, self.num_agents, self.state_size), what)
                for x, what in ((obs, "obs"), (next_obs, "next_obs"))
            )
            paid, cut = sizes.each(reward, "reward"), sizes.each(truncated, "truncated") != 0
            ended, taken = (sizes.each(done, "done") != 0) | cut, sizes.actions(action, 1)
        self._notice_a_new_episode({f"{GROUP}/{VECTOR}": seen})
        acting = ~(self._left & ended)
        before = team_inputs(policy, seen, seen, acting[None])
        after = team_inputs(policy, later, later, (acting & (cut | ~ended))[None])
        terminated = ended.all() and not cut.any()
        self._agent.store(one_row(before, taken[0], paid, after, terminated, self._first))
        self._left = ended
        self._first = bool((acting & cut).any())  # so that n-step windows stop here
        self._returns += paid
        self._after_storing(float(paid.mean()), bool(ended.all()))

    def _begin_episode(self) -> None:
        super()._begin_episode()
        self._returns, self._left = np.zeros(self.num_agents), np.zeros(self.num_agents, bool)

    def _episode_points(self) -> dict[str, float]:
        spec = self._spec
        returns = dict(zip(spec.players, self._returns.tolist(), strict=True))
        return super()._episode_points() | breakdown("reward", returns, self.config.team_of(spec))

    def state(self) -> State:
        """The episode in progress, the counters, and the factors on the learning rates."""
        counts = np.array([self.iter, self._draws, self._updates, self._trained])
        arrays = {"returns": self._returns, "left": self._left, "counts": counts}
        for role, rates in self._networks.rates.items():
            arrays[f"{role}_rates"] = np.asarray(rates.factors.numpy())
        return State(arrays, super().state().meta)

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        super().restore(state)
        self._returns, self._left = state.arrays["returns"].copy(), state.arrays["left"]
        for role, rates in self._networks.rates.items():
            rates.factors.assign(state.arrays.get(f"{role}_rates", rates.factors))
        self.iter, self._draws, self._updates, self._trained = state.arrays["counts"].tolist()

"""Lets a policy act in local environments, and hands over what happened."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.interfaces import Agent, Env, Policy, act
from tfddpg.core.records import (
    HELD,
    RESTART_KEY,
    PolicyOutput,
    State,
    Step,
    Trajectory,
    prefixed,
    select,
    under,
)
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.games.finding import games_of
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.run.collect.clock import POSSIBLE, blank_clocks, read_clocks


def one_step(
    policy: Policy, inputs: Arrays, first: Array, output: PolicyOutput, step: Step, valid: Array
) -> Trajectory:
    """The record of acting on `inputs`, as arrays or tensors. An extra that is absent is 0."""
    xp, after = ops_for(first), policy.observe(step.final, inputs)

    def number(name: str) -> Array:
        x = xp.cast(step.extras[name], "float32")
        return xp.where(xp.equal(x, x), x, np.float32(0))

    extras = {name: number(name) for name in policy.extras}
    extras |= {n: x + number(HELD + n) for n, x in extras.items() if HELD + n in step.extras}
    flags = first, step.terminated, step.truncated, valid
    return Trajectory(inputs, output.record, after, step.reward, *flags, extras)


def _stacked(steps: Sequence[Any]) -> Any:
    if isinstance(steps[0], dict):
        return {name: np.array([step[name] for step in steps]) for name in steps[0]}
    return np.array(steps)


class Collector:
    """Holds the episodes in progress. Call `begin` or `restore` first.

    Attributes:
        restarted: [B] mask of the environments whose episode the last `restore` had to abandon.
    """

    def __init__(
        self,
        env: Env,
        policy: Policy,
        watch: Callable[[Step, int], None],
        *,
        replays: bool = True,
        end_by_clock: bool = False,
    ) -> None:
        self._env, self._policy, self._watch, self._replays = env, policy, watch, replays
        self._tick, self._end_by_clock = 0, end_by_clock
        self._clocks: Arrays = {}
        self._may_have_clocks = True  # it saves time where every input has been ruled out
        self._games = games_of(env)
        self._inputs: Arrays = {}
        self._memory = policy.initial_memory(env.size)
        self._first = np.ones(env.size, bool)
        self.restarted = np.zeros(env.size, bool)

    @property
    def steps(self) -> int:
        """Environment steps done, counting one that is under way."""
        return self._tick * self._env.size

    def begin(self) -> None:
        """Start the first episodes."""
        self._inputs = self._policy.observe(self._env.reset(), None)
        self._clocks = blank_clocks(self._inputs) if self._end_by_clock else {}

    def _restart(self, which: np.ndarray, inputs: Arrays) -> None:
        self._inputs = select(which, inputs, self._inputs)
        self._memory = select(which, self._policy.initial_memory(len(which)), self._memory)

    def run_iteration(self, agent: Agent, until: int = 0) -> None:
        """A rollout, and learning from it. A subclass may go on until the run has those steps."""
        agent.learn(self.collect(agent.rollout_length))

    def collect(self, length: int) -> Trajectory:
        """The next `length` steps of every environment.

        A restart ends an episode for the policy and its learner, but not for those that watch.
        """
        policy, rows, everyone = self._policy, [], np.ones(self._env.size, bool)
        for _ in range(length):
            inputs, first = self._inputs, self._first
            policy_output = act(policy, self._games, inputs, self._memory, self._tick, "train")
            self._tick += 1
            played = step = self._env.step(policy_output.actions)
            if lost := RESTART_KEY in step.extras and (step.extras[RESTART_KEY] > 0).any():
                step = step._replace(terminated=step.terminated | (step.extras[RESTART_KEY] > 0))
            valid = everyone if step.valid is None else step.valid
            row = one_step(policy, inputs, first, policy_output, step, valid)
            if self._clocks and (
                self._may_have_clocks
                or (step.observations is not step.final and step.truncated.any())
            ):
                self._clocks, row = read_clocks(self._clocks, row)
                self._may_have_clocks = bool(self._clocks[POSSIBLE].any())
            rows.append(row)
            self._inputs, self._memory = row.next_observation, policy_output.memory
            self._first = step.terminated | step.truncated
            if lost or step.observations is not step.final:
                self._restart(self._first, policy.observe(step.observations, None))
            self._watch(played, self.steps)
        return Trajectory(*map(_stacked, zip(*rows, strict=True)))

    def carried(self) -> Arrays:
        """[B, ...] state of the environments that outlasts an episode, as it is now."""
        return self._env.carried() if isinstance(self._env, GymBatch) else {}

    def state(self) -> State:
        """The episodes in progress, as the policy and as the environments know them."""
        env = self._env.state()
        arrays = {"first": self._first, **prefixed("env", env.arrays)}
        arrays |= prefixed("inputs", self._inputs) | prefixed("memory", self._memory)
        arrays |= prefixed("clocks", self._clocks)
        return State(arrays, {"tick": self._tick, "env": env.meta})

    def restore(self, state: State) -> None:
        """Return to the episodes in `state`, or begin new ones where that is not possible."""
        arrays, self._tick = state.arrays, state.meta["tick"]
        observations, self.restarted = self._env.resume(
            State(under("env", arrays), state.meta["env"])
        )
        fresh = self._policy.observe(observations, None)
        self._inputs = {name: arrays[f"inputs/{name}"] for name in fresh}
        self._memory, self._first = under("memory", arrays), arrays["first"] | self.restarted
        self._clocks, self._may_have_clocks = under("clocks", arrays), True
        if self.restarted.any():
            self._restart(self.restarted, fresh)
            if self._replays:
                notice(
                    "the environment did not repeat its episode from the same seed and actions, so "
                    "a new episode begins. Learning goes on, but not bit for bit as if unbroken. "
                    "`tfddpg check --env ...` says why."
                )

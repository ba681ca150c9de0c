"""The four interfaces that the loop is written against."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from tfddpg.core.positions import Games
from tfddpg.core.records import (
    Actions,
    Chunks,
    Observations,
    PolicyOutput,
    State,
    Step,
    Trajectory,
    prefixed,
    under,
)
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec


class Stateful(Protocol):
    """Anything that affects the future of a run."""

    def state(self) -> State:
        """All that `restore` needs. Asking changes nothing."""

    def restore(self, state: State) -> None:
        """Become the object that gave `state`."""


class StateGroup:
    """Several `Stateful`s as one, each under its name."""

    def __init__(self, parts: Mapping[str, Stateful]) -> None:
        self._parts = parts

    def state(self) -> State:
        """All of theirs."""
        whole = State()
        for name, part in self._parts.items():
            own = part.state()
            whole.arrays |= prefixed(name, own.arrays)
            whole.chunks |= prefixed(name, own.chunks)
            whole.meta[name] = own.meta
        return whole

    def restore(self, state: State) -> None:
        """Restore each, in their order."""
        for name, part in self._parts.items():
            part.restore(
                State(under(name, state.arrays), state.meta[name], under(name, state.chunks))
            )


class Env(Protocol):
    """A batch of environments that reset themselves when an episode ends."""

    spec: EnvSpec
    size: int

    def reset(self) -> Observations:
        """Begin the first episode of every environment."""

    def step(self, actions: Actions) -> Step:
        """Advance every environment by one step."""

    def state(self) -> State:
        """The episodes in progress."""

    def resume(self, state: State) -> tuple[Observations, np.ndarray]:
        """Return to `state`. The [B] mask marks environments that had to begin a new episode."""


class Policy(Stateful, Protocol):
    """Turns what players see into actions. It holds all of its own preprocessing."""

    spec: EnvSpec
    #: Whether one of several members is drawn anew for each episode.
    mixes: bool
    #: Those of a step's extras that its learner is given.
    extras: tuple[str, ...]

    @property
    def has_memory(self) -> bool:
        """Whether a deterministic action depends on earlier steps of the episode."""

    @property
    def masked(self) -> bool | None:
        """Whether it has been given action masks. None if its actions can have none."""

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """Network inputs, [B, ...]. `previous` is the last result, or None as episodes begin."""

    def initial_memory(self, size: int) -> Arrays:
        """The memory of `size` episodes that have just begun."""

    def act(self, inputs: Arrays, memory: Arrays, tick: int, mode: str) -> PolicyOutput:
        """Choose actions. `tick` counts calls and decides the random numbers.

        `mode` is "train" (explore, warm-up included), "sample" (explore) or "greedy". Where the
        agent `runs_in_graph`, this and `observe` also take tensors, and then build a graph.
        """

    def probabilities(self, inputs: Arrays, memory: Arrays) -> Arrays:
        """By group, the [B, P, options] chances of its choices. Groups without are left out."""


class Estimates(Protocol):
    """An agent's values, in the task's units. Each raises `InputError` if there is none such."""

    #: Whether they depend on earlier steps. They are then those of an episode that begins.
    has_memory: bool

    def values(self, inputs: Arrays) -> np.ndarray:
        """[B] or [B, players] discounted returns that the policy expects."""

    def q_values(self, inputs: Arrays, action: np.ndarray) -> np.ndarray:
        """The same after [B, A] actions, as vectors."""


class Agent(Protocol):
    """A policy that learns. It knows spaces, not environments."""

    @property
    def policy(self) -> Policy:
        """The policy, always up to date with what has been learnt."""

    @property
    def rollout_length(self) -> int:
        """The `T` of the trajectories that `learn` takes."""

    def learn(self, trajectory: Trajectory) -> None:
        """Do one iteration's learning. Raises `RunError` if it diverges."""

    @property
    def runs_in_graph(self) -> bool:
        """Whether acting and learning can compile into one program with an environment."""

    def learn_in_graph(self, trajectory: Trajectory) -> Any:
        """`learn` for a trajectory of tensors. Returns tensors, for `read_report`."""

    def read_report(self, report: Any) -> None:
        """Finish on the host what `learn_in_graph` did."""

    def metrics(self) -> dict[str, float]:
        """Means since the last call, by TensorBoard tag."""

    @property
    def estimates(self) -> Estimates:
        """What it expects to earn. This holds no replay, so it may outlive the agent."""

    def parts(self) -> dict[str, Stateful]:
        """Its whole state. "policy" is enough to act; with "weights" it can seed a new run."""

    def chunks(self) -> Chunks:
        """Finished chunks, which can be written ahead of the next checkpoint."""

    def graph(self) -> Any:
        """A `GraphDef` of one update, for TensorBoard."""


def act(policy: Policy, games: Callable[[], Games] | None, *arguments: Any) -> PolicyOutput:
    """`Policy.act`. One that searches by the task's own rules is also shown the games in progress.

    Such a policy has `act_on`, which takes them before the arguments of `act`.
    """
    own = games and getattr(policy, "act_on", None)
    return own(games(), *arguments) if games and own else policy.act(*arguments)


@runtime_checkable
class HasSummaries(Protocol):
    """An agent that has more to show than curves."""

    def summaries(self) -> dict[str, Any]:
        """What is new, by tag: [H, W, 3] uint8 pictures, and dicts to show as text."""


@runtime_checkable
class Ensemble(Protocol):
    """A policy that is several, of which one plays."""

    def choose(self, name: str) -> None:
        """Say which. Raises `InputError` if there is none of that name."""

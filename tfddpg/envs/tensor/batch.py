"""A `TensorFlowEnv` as an `Env`: its state in variables, and a compiled call for each step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tfddpg.core.errors import InputError, RunError
from tfddpg.core.records import NO_REQUIREMENTS, Actions, Observations, Requirements, State, Step
from tfddpg.envs.tensor.rules import Carry, Rules
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested
from tfddpg.runtime.resident import Resident

if TYPE_CHECKING:
    from tfddpg.envs.tensor.env import TensorFlowEnv

_IMPURE = ("Random", "Rng", "TruncatedNormal", "Multinomial", "Assign", "ResourceScatter")


class TensorBatch:
    """A collector may instead run `rules` in a graph of its own, between `read` and `write`."""

    def __init__(
        self,
        env: "TensorFlowEnv",
        size: int,
        limit: int | None,
        seed: int,
        stream: str = "episode",
        *,
        needs: Requirements | None = NO_REQUIREMENTS,
        first: int | None = 0,
        repeat: int = 1,
    ) -> None:
        self.rules = rules = Rules(env, size, limit, seed, stream, needs, first, repeat)
        self.spec, self.size, self._name = rules.spec, size, env.tfddpg_name

        def rehearse() -> Carry:
            group = rules.group
            batch, leaves = [size, len(group.players)], group.action.leaves.items()
            actions = {name: tf.zeros([*batch, *leaf.shape], leaf.dtype) for name, leaf in leaves}
            return rules.advance(rules.start(tf.zeros([size], tf.int64)), {group.name: actions})[0]

        try:
            traced = tf.function(rehearse, autograph=False).get_concrete_function()
        except tf.errors.OperatorNotAllowedInGraphError:
            raise InputError(
                f"{self._name} uses a tensor in a Python `if`, `for`, `and` or `or`. It runs as a "
                "graph, on a whole batch: use tf.where, & and | instead."
            ) from None
        _require_pure(traced.graph.as_graph_def(), self._name)
        self._held = Resident(traced.structured_outputs)
        self.read, self.write = self._held.read, self._held.write
        self._reset = Nested(self._reset_graph, "reset")
        self._step = Nested(self._step_graph, "step")
        self._look = Nested(lambda: self.rules.observations(self.read().state), "look")

    def arrays(self) -> Any:
        """The environments' state, as NumPy arrays."""
        return self._held.arrays().state

    def first_state(self) -> Any:
        """The first environment's."""
        return tf.nest.map_structure(lambda x: x[0], self.arrays())

    def _reset_graph(self, episode: tf.Tensor) -> tuple[Observations, tf.Tensor]:
        carry = self.rules.start(episode)
        self.write(carry)
        observations = self.rules.observations(carry.state)
        return observations, self.rules.faults(observations)

    def _step_graph(self, actions: Actions) -> tuple[Step, tf.Tensor]:
        carry, step = self.rules.advance(self.read(), actions)
        self.write(carry)
        return step, self.rules.faults(step.observations, step)

    def check(self, faults: np.ndarray) -> None:
        """Raise `RunError` for the first flag of `Rules.faults` that is set."""
        if faults.any():
            raise RunError(f"environment gave bad data: {self.rules.complaints[faults.argmax()]}")

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Say what it means when XLA refuses the environment's operations."""
        try:
            yield
        except tf.errors.InvalidArgumentError as error:
            raise InputError(
                f"XLA cannot compile {self._name}, which needs fixed shapes and no tf.py_function. "
                f"Write it as a Python environment instead. {error.message[:400]}"
            ) from None

    def reset(self, episode: int | Sequence[int] = 0) -> Observations:
        """Begin an episode, by default the first, in every environment."""
        with self.compiling():
            observations, faults = self._reset(np.full(self.size, episode, np.int64))
        self.check(faults)
        return Observations(*observations)

    def step(self, actions: Actions, *, restart: bool = True) -> Step:
        """Advance every environment. One that ends begins anew, whatever `restart` says."""
        with self.compiling():
            step, faults = self._step(actions)
        self.check(faults)
        observations = step.observations if (step.terminated | step.truncated).any() else step.final
        return Step(step.final, observations, *step[2:])

    def state(self) -> State:
        """The state's tensors, by their place in it, then the episodes' numbers and lengths."""
        return State({str(place): v.numpy() for place, v in enumerate(self._held.variables)})

    def resume(self, state: State) -> tuple[Observations, np.ndarray]:
        """Take the state back. If the environment's state has another form now, begin anew."""
        stored = [state.arrays[str(place)] for place in range(len(state.arrays))]
        forms = [(tuple(v.shape), v.dtype.as_numpy_dtype) for v in self._held.variables]
        if forms != [(array.shape, array.dtype) for array in stored]:
            return self.reset(int(stored[-2].max()) + 1), np.ones(self.size, bool)
        for variable, array in zip(self._held.variables, stored, strict=True):
            variable.assign(array)
        return self._look(), np.zeros(self.size, bool)


def _require_pure(graph: Any, name: str) -> None:
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    for node in nodes:
        if node.op.startswith(_IMPURE):
            raise InputError(
                f"{name} must be pure for a run to repeat and resume, but it uses {node.op}. Take "
                "random numbers from `key`, as in key.uniform(), and keep all else in the state."
            )

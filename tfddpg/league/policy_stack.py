"""Many sets of weights, run through one compiled policy."""

from typing import Any

from tfddpg.core.records import PolicyOutput, State
from tfddpg.core.spaces import Arrays
from tfddpg.nn.sizes import sizes
from tfddpg.nn.weights import Tensors
from tfddpg.runtime.backend import tf

#: With fewer rows than this, a pass costs about the same.
SMALLEST_BATCH = 32


class PolicyStack:
    """Each slot is a copy of a policy's variables.

    Attributes:
        policy: The one that runs. It holds whichever slot was loaded last.
    """

    def __init__(self, policy: Any, slots: int) -> None:
        self.policy, self._slots = policy, slots
        self._own = list(policy.saved.named.values())
        count = slots * sum(variable.shape.num_elements() for variable in self._own)
        sizes().add_weights("the pool", count, "pool_size, subpolicies, ", trained=False)
        self._stacks = [tf.Variable(tf.stack([v] * slots), trainable=False) for v in self._own]

    def store(self, slot: int, policy: Any) -> None:
        """Copy the weights of a policy like `self.policy` into a slot."""
        for stack, variable in zip(self._stacks, policy.saved.named.values(), strict=True):
            stack.scatter_nd_update([[slot]], variable[None])

    def load(self, slot: int | tf.Tensor) -> None:
        """Give `policy` the weights of a slot."""
        for stack, variable in zip(self._stacks, self._own, strict=True):
            variable.assign(tf.gather(stack, slot))

    def arrays(self, slot: int) -> Arrays:
        """A slot's weights as they are saved."""
        self.load(slot)
        arrays: Arrays = self.policy.saved.state().arrays
        return arrays

    def assign(self, slot: int, arrays: Arrays) -> None:
        """The inverse of `arrays`."""
        self.policy.saved.restore(State(arrays))
        self.store(slot, self.policy)

    def act(
        self, inputs: Tensors, memory: Tensors, seats: tf.Tensor, tick: tf.Tensor, mode: str
    ) -> PolicyOutput:
        """Let each of [N] rows be played by the slot in `seats`, in the graph.

        Rows are sorted by slot and cut into batches of one size, so that all slots together pass
        about 2N rows at most, however many there are. A row whose seat is -1 keeps its memory, and
        its other results are zeros.
        """
        total, slots = seats.shape[0], self._slots
        size = max(-(-total // slots), min(total, SMALLEST_BATCH))
        order = tf.sort(seats % (slots + 1) * total + tf.range(total)) % total
        counts = tf.reduce_sum(tf.one_hot(seats, slots, dtype=tf.int32), axis=0)
        batches = (counts + size - 1) // size
        ends, starts = tf.cumsum(batches), tf.cumsum(counts, exclusive=True)

        def play(number: tf.Tensor) -> tuple[tf.Tensor, PolicyOutput]:
            slot = tf.reduce_sum(tf.cast(number >= ends, tf.int32))
            within = (number - tf.gather(ends - batches, slot)) * size + tf.range(size)
            rows = tf.gather(order, tf.minimum(tf.gather(starts, slot) + within, total - 1))
            self.load(slot)
            seen = tf.nest.map_structure(lambda x: tf.gather(x, rows), (inputs, memory))
            policy_output = self.policy.act(
                *seen, tick * 2 * slots + tf.cast(number, tf.int64), mode
            )
            return tf.where(within < tf.gather(counts, slot), rows, total), policy_output

        once = tf.function(play, autograph=False).get_concrete_function(tf.TensorSpec([], tf.int32))

        def body(number: tf.Tensor, results: PolicyOutput) -> tuple[tf.Tensor, PolicyOutput]:
            rows, policy_output = once(number)

            def put(whole: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
                return tf.tensor_scatter_nd_update(whole, rows[:, None], part)

            return number + 1, tf.nest.map_structure(put, results, policy_output)

        blank = tf.nest.map_structure(  # with a last row for what fills a batch up
            lambda x: tf.zeros([total + 1, *x.shape[1:]], x.dtype), once.structured_outputs[1]
        )
        blank = blank._replace(memory={n: tf.concat([x, x[:1]], 0) for n, x in memory.items()})
        _, results = tf.while_loop(
            lambda number, _: number < ends[-1], body, (0, blank), parallel_iterations=1
        )
        policy_output: PolicyOutput = tf.nest.map_structure(lambda x: x[:total], results)
        return policy_output

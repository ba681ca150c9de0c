"""Loops inside the graph."""

from collections.abc import Callable
from typing import Any

from tfddpg.runtime.backend import tf

try:
    from tensorflow.compiler.tf2xla.python.xla import dynamic_update_slice as _update_slice
except ImportError:  # a private module: without it, a scatter does the same more slowly
    _update_slice = None


def repeat(count: tf.Tensor | int, body: Callable[[], tf.Tensor], zero: tf.Tensor) -> tf.Tensor:
    """Run `body` `count` times inside the graph, and sum what it returns."""
    _, total = tf.while_loop(
        lambda done, _: done < count,
        lambda done, total: (done + 1, total + body()),
        (tf.constant(0), zero),
    )
    return total


def every(period: int, count: tf.Tensor, body: Callable[[], Any]) -> Any:
    """Run `body` at the last `count` of each `period`.

    It gives its metrics times `period` then, and zeros otherwise, so that their mean is right.
    """
    if period == 1:
        return body()
    traced = tf.function(body, autograph=False).get_concrete_function()
    return tf.cond(
        tf.equal((count + 1) % period, 0),
        lambda: tf.nest.map_structure(lambda x: period * x, traced()),
        lambda: tf.nest.map_structure(lambda x: tf.zeros(x.shape), traced.structured_outputs),
    )


def unroll(
    step: Callable[[Any], tuple[Any, Any]], carry: Any, length: int, count: tf.Tensor | None = None
) -> tuple[Any, Any]:
    """Run `carry, output = step(carry)` in the graph. Gives the last carry and [length] outputs.

    With a `count`, only so many steps are run, and the other outputs are zeros.
    """
    once = tf.function(step, autograph=False).get_concrete_function(carry)
    example = once.structured_outputs[1]
    stacks = [
        tf.TensorArray(x.dtype, length, element_shape=x.shape) for x in tf.nest.flatten(example)
    ]

    def body(done: tf.Tensor, carry: Any, stacks: list[Any]) -> tuple[Any, ...]:
        carry, output = once(carry)
        pairs = zip(stacks, tf.nest.flatten(output), strict=True)
        return done + 1, carry, [stack.write(done, x) for stack, x in pairs]

    end = length if count is None else count
    _, carry, stacks = tf.while_loop(lambda done, *_: done < end, body, (0, carry, stacks))
    return carry, tf.nest.pack_sequence_as(example, [stack.stack() for stack in stacks])


def write_rows(whole: tf.Tensor, block: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    """`whole` with `block` in the place of its rows from `start`. XLA does it in place."""
    if _update_slice is None or tf.executing_eagerly():
        places = start + tf.range(block.shape[0])
        return tf.tensor_scatter_nd_update(whole, places[:, None], block)
    written = _update_slice(whole, block, tf.stack([start, *[0] * (whole.shape.rank - 1)]))
    return tf.ensure_shape(written, whole.shape)

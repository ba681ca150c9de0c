"""Optimisers, and Adam with PyTorch's formula so that published settings carry over."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tfddpg.core.records import prefixed
from tfddpg.nn.weights import Block, Scope, Variables
from tfddpg.runtime.backend import tf
from tfddpg.runtime.fusion import fused


class Loss(NamedTuple):
    """What a loss function gives."""

    value: tf.Tensor  # the number to minimise
    metrics: Mapping[str, tf.Tensor] = {}  # numbers to log, by TensorBoard tag
    outputs: Mapping[str, tf.Tensor] = {}  # whatever else the learner needs, such as TD errors


class Term(NamedTuple):
    """A further term of a loss, with the optimiser of its own weights if it has any."""

    value: Callable[[], tf.Tensor]
    adams: Sequence["StepRule"]


class Optimiser:
    """One `StepRule`, such as `Adam`, or a team's several.

    Attributes:
        variables: Its state, by name.
        terms: What is added to the loss that it minimises.
    """

    variables: dict[str, Any]
    terms: Sequence[Term] = ()

    @property
    def adams(self) -> Sequence["StepRule"]:
        """Those that it consists of."""
        raise NotImplementedError

    def minimise(
        self,
        loss_function: Callable[[], Loss],
        *,
        together: Sequence["Optimiser"] = (),
        only: tf.Tensor | None = None,
        unless: Callable[[Loss], tf.Tensor] | None = None,
    ) -> Loss:
        """Take one step down the gradient of a loss, and give that loss from before the step.

        Args:
            together: Other optimisers that step down the same loss.
            only: A mask of the members to train.
            unless: Decides from the loss whether to leave the step out.
        """
        optimisers = [self, *together]
        terms = [term for optimiser in optimisers for term in optimiser.terms]
        adams = [adam for optimiser in optimisers for adam in optimiser.adams]
        adams += [adam for term in terms for adam in term.adams]
        weights = [adam.weights for adam in adams]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            loss = loss_function()
            total = sum((term.value() for term in terms), start=loss.value)
        with tf.name_scope("gradients"):
            gradients = tape.gradient(total, weights, unconnected_gradients="zero")

        def step() -> tf.Tensor:
            with tf.name_scope("adam"):
                for adam, own in zip(adams, gradients, strict=True):
                    adam.apply(own, only)
            return tf.constant(True)

        if unless is None:
            step()
        else:
            tf.cond(unless(loss), lambda: tf.constant(False), step)
        return loss


class StepRule(Optimiser):
    """How named variables follow their gradients. A subclass writes `_step`.

    The learning rate is no part of its state, so a resumed run uses the configured one.

    Attributes:
        weights: The variables that it trains.
        factors: Variables that each multiply the rate of every step. Add them before tracing.
    """

    def __init__(self, weights: Variables) -> None:
        blocks = {name: x for name, x in weights.items() if isinstance(x, Block)}
        for name in [name for name in weights if name not in blocks]:
            blocks[f"{name}:0"] = Block.around("value", weights[name])
        self._blocks = {name: block for name, block in blocks.items() if block.variable.trainable}
        self.weights = [block.variable for block in self._blocks.values()]
        self.factors: list[tf.Variable] = []

    @property
    def adams(self) -> Sequence["StepRule"]:
        return [self]

    def apply(self, gradients: Sequence[tf.Tensor], only: tf.Tensor | None = None) -> None:
        """One step, after clipping each network's gradient by its norm.

        Members that the mask `only` leaves out stay as they are, and so do their moments.
        """
        if self.weights:
            fused(lambda: self._step(gradients, only))

    def _step(self, gradients: Sequence[tf.Tensor], only: tf.Tensor | None) -> None:
        raise NotImplementedError


def clip_scale(
    gradients: Sequence[tf.Tensor], max_norm: float, members: Sequence[int] = ()
) -> tf.Tensor:
    """The factor that brings a network's whole gradient within a norm, or each member's."""
    rows = [tf.reshape(gradient, [*members, -1]) for gradient in gradients]
    norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.square(row), axis=-1) for row in rows]))
    return tf.minimum(1.0, max_norm / (norm + 1e-6))


class Adam(StepRule):
    """Adam (Kingma & Ba 2015).

    With `members`, it acts as that many optimisers, one for each network of a stack.
    """

    def __init__(
        self,
        weights: Variables,
        learning_rate: float,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        max_grad_norm: float | None = None,
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
        members: int | None = None,
    ) -> None:
        super().__init__(weights)
        self._rate, self._max_norm, self._epsilon = learning_rate, max_grad_norm, epsilon
        self._betas, self._decay, self._members = betas, weight_decay, members
        self._steps = tf.Variable(tf.zeros([members] if members else [], tf.int64), trainable=False)
        means, squares = ({k: b.zeros_like() for k, b in self._blocks.items()} for _ in range(2))
        self._means, self._squares = (
            [block.variable for block in blocks.values()] for blocks in (means, squares)
        )
        self.variables = {
            "steps": self._steps,
            **prefixed("mean", means),
            **prefixed("square", squares),
        }

    def _step(self, gradients: Sequence[tf.Tensor], only: tf.Tensor | None) -> None:
        scale, (beta1, beta2) = None, self._betas
        if self._max_norm is not None:
            scale = clip_scale(gradients, self._max_norm, self._steps.shape)
        steps = tf.cast(self._steps + 1, tf.float64)
        moves = (
            tf.ones_like(self._steps, tf.bool) if only is None else tf.reshape(only, steps.shape)
        )
        self._steps.assign_add(tf.cast(moves, tf.int64))
        factor = math.prod(self.factors, start=1.0)
        rate = factor * tf.cast(self._rate / (1 - beta1**steps), tf.float32)
        # No weight changes before every gradient is done. XLA would copy those still being read.
        rate += 0.0 * sum(tf.reshape(gradient, [-1])[0] for gradient in gradients)
        unbias = tf.cast(tf.math.rsqrt(1 - beta2**steps), tf.float32)
        for weight, gradient, mean, square in zip(
            self.weights, gradients, self._means, self._squares, strict=True
        ):
            shape = [-1, *[1] * (weight.shape.rank - 1)] if self._members else []
            if scale is not None:
                gradient = tf.reshape(scale, shape) * gradient
            if self._decay:
                gradient += self._decay * weight
            new_mean = beta1 * mean + (1 - beta1) * gradient
            new_square = beta2 * square + (1 - beta2) * gradient * gradient
            root = tf.sqrt(new_square) * tf.reshape(unbias, shape) + self._epsilon
            new = [new_mean, new_square, weight - tf.reshape(rate, shape) * new_mean / root]
            for variable, value in zip((mean, square, weight), new, strict=True):
                kept = (
                    value if only is None else tf.where(tf.reshape(moves, shape), value, variable)
                )
                variable.assign(kept)


class TeamAdam(Optimiser):
    """An `Adam` for each scope of a team, with the options of that class."""

    def __init__(self, scopes: Mapping[str, Scope], learning_rate: float, **options: Any) -> None:
        self._adams = {
            name: Adam(scope.blocks, learning_rate, members=scope.members, **options)
            for name, scope in scopes.items()
        }
        self.variables = {}
        for name, adam in self._adams.items():
            self.variables |= prefixed(name, adam.variables)

    @property
    def adams(self) -> Sequence[Adam]:
        return list(self._adams.values())

"""From a network's outputs to actions, for a single agent or for a group of a team.

An output has a number for each value of the Boxes, and then the logits of the choices. As a
vector, an action has the same form: the values, and then a one-hot for each choice.

A single agent's arrays are [B, ...], in NumPy or in the graph. A team's are [P, B, ...] tensors.
"""

from collections.abc import Callable

import numpy as np

from tfddpg.core.seeding import Distribution
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import Group
from tfddpg.nn.inputs import LEGAL
from tfddpg.nn.weights import Tensors
from tfddpg.ops import distributions
from tfddpg.ops.actions import BoxActions, Choices
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.graph_arrays import is_export, runtime_noise
from tfddpg.ops.noise import Noise
from tfddpg.runtime.backend import tf


def swap(x: tf.Tensor) -> tf.Tensor:
    """[B, P, ...] as [P, B, ...], or back."""
    return tf.transpose(x, [1, 0, *range(2, x.shape.rank)])


class ActionHead:
    """What is `drawn` has the `values` of the Boxes and the `picks` of the choices, from 0.

    Args:
        scaled: Whether values of -1 and 1 stand for a Box's bounds.

    Attributes:
        size: The length of an output.
        prefix: What the names of the group's inputs and records begin with.
    """

    def __init__(self, group: Group, seed: int, *, team: bool, scaled: bool = True) -> None:
        self.name, self.players = group.name, len(group.players) if team else 1
        self.boxes, self.choices = BoxActions(group.action, scaled=scaled), Choices(group.action)
        self.size, self.prefix = (
            self.boxes.size + self.choices.size,
            f"{self.name}/" if team else "",
        )
        self._seed, self._team, self._noises = seed, team, dict[tuple[str, str], Noise]()
        self._legal = self.prefix + LEGAL

    def split(self, output: Array) -> tuple[Array, Array]:
        """The part of the Boxes, and that of the choices."""
        return output[..., : self.boxes.size], output[..., self.boxes.size :]

    def noise(self, kind: Distribution, size: int, tick: Array, envs: int, stream: str) -> Array:
        """So many normal, uniform or gumbel numbers for each player. Uniform ones lie in [-1, 1].

        Two uses need two streams.
        """
        if (kind, stream) not in self._noises:
            name = f"{stream}/{kind}/{self.name}" if self._team else stream
            self._noises[kind, stream] = Noise(self._seed, name, self.players * size, kind)
        if is_export():
            drawn = runtime_noise(kind, self.players * size)
        else:
            drawn = self._noises[kind, stream].at(tick, envs)
        return swap(tf.reshape(drawn, [-1, self.players, size])) if self._team else drawn

    def pink_noise(self, hold: int, tick: Array, envs: int, stream: str) -> Array:
        """Standard normal numbers for an output, of parts held for 1, 2, 4 and up to `hold` steps.

        That is the Voss-McCartney generator. It needs no state, so a run resumes by its `tick`.
        """
        total, count = self.noise("normal", self.size, tick, envs, stream), hold.bit_length()
        for k in range(1, count):
            total = total + self.noise("normal", self.size, tick // 2**k, envs, f"{stream}/{k}")
        return total * count**-0.5 if count > 1 else total

    def table(self, logits: Array, inputs: Arrays) -> Array:
        """[..., choices, widest] logits, in which only the legal options have a chance."""
        if not self._team:
            return self.choices.table(logits, inputs[self._legal])
        rows = (tf.reshape(x, [-1, self.choices.size]) for x in (logits, swap(inputs[self._legal])))
        table = self.choices.table(*rows)
        return ops_for(table).reshape(table, [*logits.shape[:2], *table.shape[1:]])

    def pick(self, scores: Array, inputs: Arrays) -> Array:
        """[..., choices] the legal option of each choice that scores highest."""
        return ops_for(scores).argmax(self.table(scores, inputs))

    def to_env(self, drawn: Arrays) -> Arrays:
        """The action's [B, P, ...] leaves, in the environment's units."""
        leaves: Arrays = {}
        for codec, name in ((self.boxes, "values"), (self.choices, "picks")):
            if codec.size:
                x = drawn[name]
                leaves |= codec.to_env(tf.reshape(swap(x), [-1, x.shape[2]]) if self._team else x)
        if not self._team:
            return leaves
        return {n: tf.reshape(x, [-1, self.players, *x.shape[2:]]) for n, x in leaves.items()}

    def from_env(self, leaves: Arrays) -> np.ndarray:
        """[B, P, ...] leaves as the [B, P * size] vectors of all players. On the host."""
        drawn = {}
        if self.boxes.size:
            drawn["values"] = self.boxes.from_units(self.boxes.flatten(leaves))
        if self.choices.size:
            drawn["picks"] = self.choices.from_units(self.choices.flatten(leaves))
        vectors: np.ndarray = self.to_vector(drawn)
        return vectors.reshape(len(vectors), -1)

    def to_vector(self, drawn: Arrays) -> Array:
        """[..., size]."""
        parts = [drawn["values"]] if self.boxes.size else []
        if self.choices.size:
            parts.append(self.choices.one_hot(drawn["picks"]))
        return ops_for(parts[0]).concat(parts)

    def from_vector(self, vector: Array, inputs: Arrays) -> Arrays:
        """The inverse of `to_vector`. Any scores may stand in the place of the one-hots."""
        if not self.choices.size:
            return {"values": vector}
        values, scores = self.split(vector)
        return {"values": values, "picks": self.pick(scores, inputs)}

    # A Gaussian over the Boxes, and a softmax for each choice

    def sample(
        self,
        results: Arrays,
        inputs: Arrays,
        tick: Array,
        explore: bool,
        noise: Callable[[], Array] | None = None,
    ) -> Arrays:
        """A draw from a network's `output` and `log_std`, or the likeliest action.

        Args:
            noise: Gives what to add to the means, in place of independent Gaussian noise.
        """
        (values, logits), drawn = self.split(results["output"]), {}
        envs = values.shape[-2]
        streams = ("explore", "explore") if self._team else ("noise", "choice")
        if self.boxes.size:
            if explore and noise:
                values = values + noise()
            elif explore:
                normal = self.noise("normal", self.boxes.size, tick, envs, streams[0])
                values = values + ops_for(values).exp(results["log_std"]) * normal
            drawn["values"] = values
        if self.choices.size:
            if explore:
                logits = logits + self.noise("gumbel", self.choices.size, tick, envs, streams[1])
            drawn["picks"] = self.pick(logits, inputs)
        return drawn

    def evaluate(
        self,
        output: tf.Tensor,
        log_std: tf.Tensor | None,
        inputs: Tensors,
        drawn: Tensors,
        squashed: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The log-probability of what was drawn, and the entropy. In the graph.

        A `squashed` Gaussian's entropy has no closed form, and minus its log-density stands in.
        """
        means, logits = self.split(output)
        log_p = entropy = tf.zeros_like(output[..., 0])
        if log_std is not None:
            standardised = (drawn["values"] - means) * tf.exp(-log_std)
            log_p = distributions.normal_log_density(standardised, log_std)
            if squashed:
                log_p -= distributions.log_tanh_slope(drawn["values"])
            entropy += -log_p if squashed else distributions.normal_entropy(log_std)
        if self.choices.size:
            table = self.table(logits, inputs)
            of_picks, of_table = distributions.categorical(table, drawn["picks"])
            log_p, entropy = log_p + of_picks, entropy + of_table
        return log_p, entropy

    def describe(self, output: tf.Tensor, log_std: tf.Tensor | None, inputs: Tensors) -> Tensors:
        """The distribution's parameters under the group's prefix, batch first. In the graph.

        `mean` and `std` are the Gaussian's, before any tanh, scaling or clipping. `probabilities`
        has the options of all choices side by side.
        """
        (means, logits), found = self.split(output), dict[str, tf.Tensor]()
        if log_std is not None:
            found |= {"mean": means, "std": tf.exp(log_std) + tf.zeros_like(means)}
        if self.choices.size:
            found["probabilities"] = self.choices.untable(tf.nn.softmax(self.table(logits, inputs)))
        return {self.prefix + name: swap(x) if self._team else x for name, x in found.items()}

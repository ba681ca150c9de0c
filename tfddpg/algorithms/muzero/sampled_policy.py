"""MuZero's policy where a search chooses among samples of the actions."""

from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.policy import SearchPolicy
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.keys import Key
from tfddpg.parts import EnvSpec, PolicyOutput, Tensors, tf
from tfddpg.search.searching import Result, search_in_graph
from tfddpg.search.settings import SearchSettings


class SampledPolicy(SearchPolicy):
    """To the search, a move is the number of a sample, and all are equally likely at first.

    A node keeps the policy's output beside its state, so a sample is made only when it is tried.
    A decision records the `action` as a vector, and as `policy` the `Sampler`'s target.
    """

    def __init__(self, spec: EnvSpec, config: MuZeroConfig) -> None:
        super().__init__(spec, config)
        assert self.model.sampler
        self._sampler, self.actions = self.model.sampler, self.model.sampler.outputs

    def search(
        self,
        inputs: Tensors,
        settings: SearchSettings,
        key: Key | None = None,
        temperature: tf.Tensor | float = 1.0,
        samples_key: Key | None = None,
    ) -> Result:
        """Without either key, every search has the same noise, and so repeats."""
        model, sampler = self.model, self._sampler
        state, output, value = model.root(model.represent(self.normalise(inputs)))
        drawing = samples_key or key or Key.of(self.config.seed, "samples", 1)
        noise = sampler.noise(drawing) + tf.zeros_like(output[:, :1, None])
        legal = inputs.get(LEGAL, tf.ones_like(output[:, :0], tf.bool))
        even = tf.zeros_like(noise[..., 0])

        def step(node: tuple[tf.Tensor, ...], move: tf.Tensor) -> tuple[tf.Tensor, ...]:
            state, output, allowed = node
            action = sampler.actions(output, tf.gather(noise, move, batch_dims=1), allowed > 0)
            after, reward, discount, output, value = model.recurrent(self.discount, state, action)
            return (after, output, tf.ones_like(allowed)), reward, discount, even, value

        root = (state, output, tf.cast(legal, tf.float32)), even, value
        widest, anything = max(self.config.net_arch, default=0), tf.ones_like(even, tf.bool)
        found = search_in_graph(root, step, settings, anything, key, temperature, widest)
        rows = (tf.repeat(x, sampler.count, axis=0) for x in (output, legal))
        flat = sampler.actions(next(rows), tf.reshape(noise, [-1, sampler.size]), next(rows))
        samples = tf.reshape(flat, noise.shape)
        action = tf.gather(samples, found.action, batch_dims=1)
        return found._replace(action=action, policy=sampler.target(samples, found.policy))

    def search_again(self, inputs: Tensors, counter: tf.Tensor) -> Result:
        size = next(iter(inputs.values())).shape[0]
        key = Key.of(self.config.seed, "reanalysis", size).fold(counter)
        return self.search(inputs, self.config, samples_key=key)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """The search's action, or now and then a random one."""
        if mode != "train" and not self.searches:
            return self.without_search(inputs)[0]
        config, size = self.config, next(iter(inputs.values())).shape[0]
        key, temperature = self.exploring(size, tick, mode)
        with self.rounding(mode):
            found = self.search(inputs, config.searching(mode), key, temperature)
        action, epsilon = found.action, config.epsilon
        if mode == "train" and config.warms_up_at_random:
            epsilon = tf.where(self.steps(tick, size) < config.learning_starts, 1.0, epsilon)
        if key:
            at_random = self._sampler.at_random(key, inputs.get(LEGAL))
            action = tf.where(key.uniform([1]) < epsilon, at_random, action)
        record = {"action": action, "policy": found.policy, "value": found.value}
        return self._output(action, inputs, record)

    def _output(self, action: tf.Tensor, inputs: Tensors, record: Tensors) -> PolicyOutput:
        leaves = self.head.to_env(self.head.from_vector(action, inputs))
        return PolicyOutput({self.head.name: leaves}, record, {})

    def without_search(self, inputs: Tensors) -> tuple[PolicyOutput, Tensors]:
        output, value = self.guess(inputs)
        no_noise = tf.zeros_like(output[:, : self._sampler.size])
        action = self._sampler.actions(output, no_noise, inputs.get(LEGAL))
        return self._output(action, inputs, {}), {"value": value * self.reward_unit}

    def exported(
        self, inputs: Tensors, memory: Tensors, search: bool
    ) -> tuple[PolicyOutput, Tensors]:
        if not search:
            return self.without_search(inputs)
        output = self.decide(inputs, memory, tf.constant(0, tf.int64), "greedy")
        return output, {"value": output.record["value"] * self.reward_unit}

    def probabilities_in_graph(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """None, since a search weighs only its samples."""
        return {}

    def action_vector(self, record: Tensors) -> tf.Tensor:
        return record["action"]

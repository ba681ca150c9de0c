"""MADDPG's policy: the actors, with noise on continuous actions and choices that are drawn."""

from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.networks import Actors
from tfddpg.parts import BasePolicy, EnvSpec, PolicyOutput, Tensors, factor_at, side_by_side, tf


class MADDPGPolicy(BasePolicy):
    """A decision records the `action` of all agents side by side."""

    def __init__(self, spec: EnvSpec, config: MADDPGConfig) -> None:
        self.team_preprocessor = preprocessor = config.preprocessor(spec)
        self.actors = Actors(preprocessor, config)
        encoders = self.actors.encoders
        super().__init__(spec, config, preprocessor, encoders.blocks, convolves=encoders.convolves)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Choose actions."""
        config, outputs = self.config, self.actors(self.normalise(inputs))
        envs = next(iter(outputs.values())).shape[1]
        warming, steps = False, self.steps(tick, envs)
        if mode == "train" and config.warms_up_at_random:
            warming = steps < config.learning_starts
            outputs = {name: tf.where(warming, 0.0, x) for name, x in outputs.items()}
        chosen = self.actors.choose(outputs, inputs, None if mode == "greedy" else tick, "explore")
        actions = {}
        for name, own in self.heads.items():
            values, one_hots = own.split(chosen[name])
            if own.boxes.size and mode != "greedy":
                normal = own.noise("normal", own.boxes.size, tick, envs, "explore")
                uniform = own.noise("uniform", own.boxes.size, tick, envs, "warmup")
                factor = factor_at(config.noise_schedule, steps, config.last_step)
                noise = factor * tf.constant(config.noise_sigma, tf.float32) * normal
                noisy = tf.clip_by_value(values + noise, -1.0, 1.0)
                values = tf.where(warming, uniform, noisy)
            chosen[name] = tf.concat([values, one_hots], axis=-1)
            actions[name] = own.to_env(own.from_vector(chosen[name], inputs))
        return PolicyOutput(actions, {"action": side_by_side(chosen)}, memory)

    def exported(
        self, inputs: Tensors, memory: Tensors, search: bool
    ) -> tuple[PolicyOutput, Tensors]:
        """The greedy actions alone: the schedules and the record need the batch's size."""
        chosen = self.actors.choose(self.actors(self.normalise(inputs)), inputs)
        actions = {
            n: own.to_env(own.from_vector(chosen[n], inputs)) for n, own in self.heads.items()
        }
        return PolicyOutput(actions, {}, memory), {}

    def probabilities_in_graph(self, inputs: Tensors, memory: Tensors) -> Tensors:
        found: Tensors = {}
        for name, output in self.actors(self.normalise(inputs)).items():
            found |= self.heads[name].describe(output, None, inputs)
        return found

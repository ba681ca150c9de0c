"""MADDPG's policy: the actors, with noise on continuous actions and choices that are drawn."""

from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.networks import Actors
from tfddpg.algorithms.team.networks import side_by_side
from tfddpg.algorithms.team.policy import TeamPolicy
from tfddpg.core.records import Decision
from tfddpg.core.seeding import share
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.weights import Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.schedules import factor_at


class MADDPGPolicy(TeamPolicy):
    """A decision records the `action` of all agents side by side."""

    def __init__(self, spec: EnvSpec, config: MADDPGConfig) -> None:
        layout = config.layout(spec)
        self.actors, self._config = Actors(layout, config), config
        super().__init__(layout, config, self.actors.senses)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> Decision:
        config, outputs = self._config, self.actors(inputs)
        envs = next(iter(outputs.values())).shape[1]
        warming, steps = False, share.steps(tick, envs)
        if mode == "train" and config.warms_up_at_random:
            warming = steps < config.learning_starts
            outputs = {name: tf.where(warming, 0.0, x) for name, x in outputs.items()}
        chosen = self.actors.choose(outputs, inputs, None if mode == "greedy" else tick, "explore")
        actions = {}
        for name, own in self.actors.actions.items():
            values, one_hots = tf.split(chosen[name], [own.boxes.size, own.choices.size], axis=-1)
            if own.boxes.size and mode != "greedy":
                normal = own.noise("normal", own.boxes.size, tick, envs, "explore")
                uniform = own.noise("uniform", own.boxes.size, tick, envs, "warmup")
                factor = factor_at(config.noise_schedule, steps, config.last_step)
                noise = factor * tf.constant(config.noise_sigma, tf.float32) * normal
                noisy = tf.clip_by_value(values + noise, -1.0, 1.0)
                values = tf.where(warming, uniform, noisy)
            picks = tf.argmax(own.table(one_hots, inputs), axis=-1) if own.choices.size else None
            chosen[name], actions[name] = (
                tf.concat([values, one_hots], -1),
                own.to_env(values, picks),
            )
        return Decision(actions, {"action": side_by_side(chosen)}, memory)

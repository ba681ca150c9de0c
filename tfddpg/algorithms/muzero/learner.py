"""The order of MuZero's update: the targets, one loss, and then the target network."""

from tfddpg.agents.search_agent import CLIPPED
from tfddpg.algorithms.muzero import losses
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.losses import Sample
from tfddpg.algorithms.muzero.networks import Model
from tfddpg.algorithms.muzero.policy import SearchPolicy, make_model
from tfddpg.core.records import prefixed
from tfddpg.nn.weights import VariableState
from tfddpg.ops.support import TOLERANCE
from tfddpg.parts import Adam, Learner, Preprocessor, Tensors, Update, key, soft_update, tf


class MuZeroLearner(Learner):
    """One optimiser trains all three functions."""

    def __init__(
        self, config: MuZeroConfig, policy: SearchPolicy, target: Model | None = None
    ) -> None:
        self.config, self._discount = config, policy.discount
        self.model = self.networks = policy.model
        group = policy.spec.solo
        self.target = target or make_model(Preprocessor.of(group, config), config, group.action)
        self.target.support = self.model.support
        VariableState(self.target.blocks).restore(VariableState(self.model.blocks).state())
        self.adam = Adam(
            self.model.blocks,
            config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            weight_decay=config.weight_decay,
        )
        self.optimisers, self.weights = {"adam": self.adam}, prefixed("target", self.target.blocks)

    def value_targets(self, sample: Sample) -> tf.Tensor:
        """[K + 1, B]."""
        from_search = self.config.bootstrap == "search"
        return losses.value_targets(
            self.target, sample, from_search=from_search, largest_return=self.model.support.largest
        )

    def _any_action(self, sample: Sample, count: tf.Tensor) -> tf.Tensor:
        shape, after_end = sample.window.action.shape, key(self.config.seed, "absorbing", count)
        return tf.random.stateless_uniform(shape, after_end, 0, self.model.actions, tf.int32)

    def update(self, sample: Sample, count: tf.Tensor) -> Update:
        """One update. Its TD errors are those of the first position's value."""
        config, model = self.config, self.model
        with tf.name_scope("targets"):
            z = self.value_targets(sample)
            any_action = None if model.sampler else self._any_action(sample, count)
            observed = model.represent(sample.following) if config.consistency_weight else None
        loss = self.adam.minimise(
            lambda: losses.muzero_loss(
                model,
                sample,
                z,
                any_action,
                observed,
                vf_coef=config.vf_coef,
                consistency_coef=config.consistency_weight,
            )
        )
        soft_update(self.target.blocks, model.blocks, config.tau)
        has_bins = loss.outputs["value_logits"].shape[1] > 1
        beyond = tf.abs(z[0]) > TOLERANCE * model.support.largest if has_bins else [0.0]
        clipped = tf.reduce_mean(tf.cast(beyond, tf.float32))
        return Update({**loss.metrics, CLIPPED: clipped}, loss.outputs["td_error"])

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] the model's value for the player to move, without a search."""
        return self.model.root(self.model.represent(observation))[2]

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B] the reward and the discounted value that the model predicts for these actions."""
        state = self.model.represent(observation)
        taken = action if self.model.sampler else tf.argmax(action, axis=1)
        _, reward, discount, _, value = self.model.recurrent(self._discount, state, taken)
        return reward + discount * value

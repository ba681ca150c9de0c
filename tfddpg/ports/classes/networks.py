"""`ActorNetwork` and `CriticNetwork`: DDPG's own networks, with methods for a hand-written update.

Actions are in [-1, 1]. The `create_*` methods build the compiled functions. The constructor has
called them already, and the placeholders that they once took are accepted and not needed.
"""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from tfddpg.agents.learner import Batch
from tfddpg.agents.q_function import make_critic
from tfddpg.algorithms.ddpg import losses
from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import Networks, make_actor
from tfddpg.core.config import NetworkSettings
from tfddpg.core.errors import InputError
from tfddpg.nn.weights import Tensors
from tfddpg.ports.classes.arguments import Sizes, StateReader, numbers
from tfddpg.ports.classes.draws import seed_or_global
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.runtime.devices import named_device, on_device

_NETWORK_SETTINGS = {
    *NetworkSettings.model_fields,
    *("seed", "learning_rate", "critic_learning_rate", "tau", "max_grad_norm"),
    *("share_encoder", "critic_weight_decay", "saturation_penalty", "action_penalty"),
    *("device", "deterministic_ops"),
}
_newest_critics: "WeakValueDictionary[tuple[int, str], CriticNetwork]" = WeakValueDictionary()


class _Ported:
    """The constructor's arguments, the way from states to inputs, and the target's update."""

    network: Any

    def _read_arguments(self, *arguments: Any, settings: dict[str, Any]) -> None:
        if isinstance(arguments[0], Integral | tuple | list):  # `sess` was left out
            given = [value for value in arguments if value is not None]
            arguments = (None, given[0], given[1] if len(given) > 2 else None, given[-1])
        self.sess, self.state_dim, self.state_channel, self.action_dim = arguments
        self.sizes = Sizes(*arguments[1:])
        self.config = settings.pop("config", None) or self._own_config(settings)
        self._device = named_device(self.config.device)
        self.read_states = StateReader(self.sizes, self.config)
        self._preprocessor = self.read_states.preprocessors["uint8"]
        #: Applied to inputs in the graph. `DDPG` puts its observation normaliser here.
        self.normalise: Callable[[Tensors], Tensors] = dict
        (self._key,) = self._preprocessor.columns

    def _own_config(self, settings: dict[str, Any]) -> DDPGConfig:
        """Without a seed, one from NumPy's global generator, so that twins start different."""
        config = self.sizes.config({"seed": seed_or_global(), **settings})
        if unusable := sorted(settings.keys() - _NETWORK_SETTINGS):
            raise InputError(
                f"{', '.join(unusable)} would have no effect on a network alone. Apply it in your "
                "own update, or use the DDPG class."
            )
        return config

    def _compiled(self, function: Callable[..., list[tf.Tensor]], name: str) -> Compiled:
        with on_device(self._device, self.config.deterministic_ops):
            return Compiled(function, name)

    def _create_update_target(self, name: str) -> None:
        with on_device(self._device, self.config.deterministic_ops):
            self._move = Compiled.procedure(self.network.soft_update, name)

    def update_target(self) -> None:
        """Move the target network the share `tau` of the way."""
        self._move()

    def _states(self, state_batch: Any) -> np.ndarray:
        return self.read_states(state_batch, "a state")[self._key]

    def _inputs(self, states: tf.Tensor) -> Tensors:
        return self.normalise({self._key: states})

    def _batch(self, states: tf.Tensor, actions: tf.Tensor | None) -> Batch:
        """As much of a batch as a loss reads once it is given its targets."""
        return Batch(self._inputs(states), actions, None, None, {}, tf.ones(states.shape[0]))


class CriticNetwork(_Ported):
    """`CriticNetwork([sess,] state_dim, state_channel, action_dim, **settings)`."""

    def __init__(
        self,
        sess: Any = None,
        state_dim: Any = None,
        state_channel: Any = None,
        action_dim: Any = None,
        **settings: Any,
    ) -> None:
        self._read_arguments(sess, state_dim, state_channel, action_dim, settings=settings)
        with on_device(self._device, self.config.deterministic_ops):
            self.network = make_critic(self._preprocessor, self.action_dim, self.config)
        self.create_q_network()
        self.create_target_q_network()
        self.create_training_method()
        _newest_critics[id(self.sess), str(self.sizes)] = self

    def create_q_network(self, *placeholders: Any) -> None:
        """Build `q_value`."""
        self._q = self._compiled(
            lambda s, a: [self.network.online.q_values(self._inputs(s), a)[:, None]], "q_value"
        )

    def create_target_q_network(self, *placeholders: Any) -> None:
        """Build `target_q_value` and `update_target`."""
        self._target_q = self._compiled(
            lambda s, a: [self.network.target.q_values(self._inputs(s), a)[:, None]],
            "target_q_value",
        )
        self._create_update_target("update_critic_target")

    def create_training_method(self, *placeholders: Any) -> None:
        """Build `train`."""

        def train(y: tf.Tensor, states: tf.Tensor, actions: tf.Tensor) -> list[tf.Tensor]:
            batch, decay = self._batch(states, actions), self.config.critic_weight_decay
            loss = partial(losses.critic_loss, self.network.online, batch, y, weight_decay=decay)
            return [self.network.optimiser.minimise(loss).value]

        self._train = self._compiled(train, "train_critic")

    def _pair(self, state_batch: Any, action_batch: Any) -> tuple[np.ndarray, np.ndarray]:
        states = self._states(state_batch)
        return states, numbers(action_batch, (len(states), self.action_dim), "action_batch")

    def q_value(self, state_batch: Any, action_batch: Any) -> np.ndarray:
        """[B, 1] values."""
        return self._q(*self._pair(state_batch, action_batch))[0]

    def target_q_value(self, state_batch: Any, action_batch: Any) -> np.ndarray:
        """[B, 1] values by the target network."""
        return self._target_q(*self._pair(state_batch, action_batch))[0]

    def train(self, y_batch: Any, state_batch: Any, action_batch: Any) -> None:
        """One step towards the [B] or [B, 1] targets `y_batch`."""
        states, actions = self._pair(state_batch, action_batch)
        self._train(numbers(y_batch, (len(states),), "y_batch"), states, actions)


class ActorNetwork(_Ported):
    """`ActorNetwork([sess,] state_dim, state_channel, action_dim, **settings)`.

    `train` climbs the value of `critic`. By default that is the newest `CriticNetwork` that was
    built with the same `sess` and sizes, as if both were in one graph.
    """

    def __init__(
        self,
        sess: Any = None,
        state_dim: Any = None,
        state_channel: Any = None,
        action_dim: Any = None,
        *,
        critic: CriticNetwork | None = None,
        **settings: Any,
    ) -> None:
        self._read_arguments(sess, state_dim, state_channel, action_dim, settings=settings)
        if self.sizes.is_image and self.config.share_encoder and critic is None:
            raise InputError("share_encoder needs the critic whose encoder it is: pass critic=.")
        with on_device(self._device, self.config.deterministic_ops):
            shared = critic.network if critic else None
            self.network = make_actor(self._preprocessor, self.action_dim, self.config, shared)
        self.critic, self.neutral = critic, np.zeros(self.action_dim, np.float32)
        self.create_network()
        self.create_target_network()
        self.create_training_method()

    def create_network(self, *placeholders: Any) -> None:
        """Build `action` and `actions`."""
        self._act = self._compiled(lambda s: [self.network.online(self._inputs(s))], "actions")

    def create_target_network(self, *placeholders: Any) -> None:
        """Build `target_actions` and `update_target`."""
        self._target_act = self._compiled(
            lambda s: [self.network.target(self._inputs(s))], "target_actions"
        )
        self._create_update_target("update_actor_target")

    def create_training_method(self, critic: Any = None) -> None:
        """Build `train`, against `critic` if that is a `CriticNetwork`."""
        if isinstance(critic, CriticNetwork):
            self.critic = critic

        def train(states: tf.Tensor) -> list[tf.Tensor]:
            assert self.critic
            batch, critic = self._batch(states, None), self.critic.network.online
            loss = partial(
                losses.actor_loss,
                Networks(self.network.online, critic),
                batch,
                critic.encoder(batch.observation),
                action_penalty=self.config.action_penalty,
                saturation_penalty=self.config.saturation_penalty,
                neutral=self.neutral,
            )
            return [self.network.optimiser.minimise(loss).value]

        self._train = self._compiled(train, "train_actor")

    def action(self, state: Any) -> np.ndarray:
        """The [A] action for one state."""
        action: np.ndarray = self.actions([state])[0]
        return action

    def actions(self, state_batch: Any) -> np.ndarray:
        """[B, A] actions."""
        return self._act(self._states(state_batch))[0]

    def target_actions(self, state_batch: Any) -> np.ndarray:
        """[B, A] actions by the target network."""
        return self._target_act(self._states(state_batch))[0]

    def train(self, state_batch: Any) -> None:
        """One step up the critic's value of this actor's actions."""
        self.critic = self.critic or _newest_critics.get((id(self.sess), str(self.sizes)))
        if self.critic is None:
            raise InputError(
                "An actor learns from a critic, and this one has none. Build a CriticNetwork with "
                "the same arguments, or pass one as critic=."
            )
        self._train(self._states(state_batch))

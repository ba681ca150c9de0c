"""`MuZero_Agent`, for a loop that the user writes. It learns and saves as the command does."""

import os
from typing import Any

import numpy as np

from tfddpg.algorithms.muzero.agent import MuZeroAgent
from tfddpg.algorithms.muzero.config import OWN_MODELS, MuZeroConfig
from tfddpg.algorithms.muzero.keras_model import KerasModel
from tfddpg.algorithms.muzero.policy import SearchPolicy
from tfddpg.core.config import OBJECT
from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import State
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import LEGAL, VECTOR, Preprocessor
from tfddpg.nn.keras_models import called
from tfddpg.ops.support import bound_state
from tfddpg.ports.classes.arguments import (
    floats,
    numbers,
    options,
    picks,
    ported_config,
    require_whole,
)
from tfddpg.ports.classes.driver import Driver
from tfddpg.ports.classes.replay_buffer import one_row
from tfddpg.ports.classes.searches import MCTS
from tfddpg.runtime.backend import tf
from tfddpg.search.searching import Result
from tfddpg.storage.checkpoint import Checkpoint

PORTED = {
    "search": "puct",
    "gamma": 0.99,
    "batch_size": 32,
    "train_freq": 1,
    "learning_starts": 200,
    "bound_state": False,
    "epsilon": 0.0,
    "grow_value_range": False,
    **dict.fromkeys(OWN_MODELS, OBJECT),
}
_IN_YOUR_LOOP = {
    "temperature_schedule",
    "epsilon",
    "eval_opponent",
    "grow_value_range",
    *OWN_MODELS,
}


class MuZero_Agent(Driver[MuZeroConfig]):
    """A search with three Keras models, which `perceive` and `train` change in place.

    Args:
        num_in: The length of an observation, if the representation model does not tell.
        dir: The run's folder. By default `models_muzero/MuZero-12-2-seed0`, by the sizes.
        settings: Learning and search settings, as `tfddpg config muzero` lists them.

    Attributes:
        temperature: How freely `mcts_inference` draws. At 0 it takes the best, with no noise.
    """

    _algorithm = "muzero"
    _agent: MuZeroAgent
    temperature: float

    def __init__(
        self,
        num_simulations: int,
        num_actions: int,
        representation_model: Any,
        dynamics_model: Any,
        prediction_model: Any,
        *,
        num_in: int | None = None,
        dir: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self._models = dict(
            zip(OWN_MODELS, (representation_model, dynamics_model, prediction_model), strict=True)
        )
        self.representation_model, self.dynamics_model = representation_model, dynamics_model
        self.prediction_model, self.num_simulations = prediction_model, num_simulations
        width = num_in or _input_width(representation_model)
        self.num_in, self.num_actions = require_whole(num_in=width, num_actions=num_actions)
        for role, model in self._models.items():
            if getattr(model, "num_actions", num_actions) != num_actions or not hasattr(
                model, "stateless_call"
            ):
                raise InputError(
                    f"The {role} model should be a Keras model for {num_actions} actions, but is "
                    f"{brief(model)}, for {getattr(model, 'num_actions', 'any number')}."
                )
        settings = {"num_simulations": num_simulations, **settings}
        config = ported_config(MuZeroConfig, PORTED, settings, _IN_YOUR_LOOP)
        if config.lr_schedule == "linear":
            raise InputError(
                "lr_schedule=linear needs a run's total steps. Give [step, factor] points."
            )
        self._spec = EnvSpec.single(floats(self.num_in), options(self.num_actions))
        super().__init__(f"MuZero-{self.num_in}-{self.num_actions}", dir, config, settings)
        self.temperature = settings.get("temperature", self.temperature)

    def _build(self) -> None:
        config, preprocessor = self.config, Preprocessor.of(self._spec.solo, self.config)
        config.models.update(self._models)
        own, target = (
            KerasModel(preprocessor, config, self._models, in_place=x) for x in (True, False)
        )
        self._agent = MuZeroAgent(
            SearchPolicy(self._spec, config, own), config, target=target, grow=True
        )
        self.mcts = MCTS(
            self.num_actions, self.dynamics_model, self.prediction_model, self, config.gamma
        )
        self.temperature = config.temperature
        self.num_hidden = self.represent(tf.zeros([1, self.num_in])).shape[1]
        self._searched: tuple[np.ndarray, Result] | None = None

    @property
    def trainable_variables(self) -> list[Any]:
        """Those of the three models, for an optimiser of your own."""
        return [
            variable for model in self._models.values() for variable in model.trainable_variables
        ]

    def observations(self, obs: Any, what: str = "obs") -> np.ndarray:
        """[B, num_in] checked numbers."""
        batch = np.shape(obs)[0] if np.ndim(obs) > 1 else 1
        return numbers(obs, (batch, self.num_in), what)

    def represent(self, obs: Any) -> tf.Tensor:
        """The [B, H] states of [B, num_in] observations."""
        seen = self._agent.policy.normalise({VECTOR: tf.convert_to_tensor(obs)})[VECTOR]
        return self.mcts.bounded(called(self.representation_model, seen, "representation model"))

    def inital_step(self, obs: Any) -> tuple[tf.Tensor, ...]:
        """The [B, H] states, [B, A] probabilities and [B] values of observations."""
        state = self.represent(self.observations(obs))
        return state, *self.mcts.predict(state)

    initial_step = inital_step

    def rollout_step(self, state: Any, action: Any) -> tuple[tf.Tensor, ...]:
        """The next states, their probabilities and values, and the [B] rewards of [B] actions."""
        state = tf.cast(state, tf.float32)
        if state.shape[1:] != [self.num_hidden]:
            raise InputError(
                f"state should have shape [B, {self.num_hidden}], but has {state.shape}."
            )
        return self.mcts.move(state, tf.constant(self._actions(action, state.shape[0])))

    def bound_state(self, state: Any) -> tf.Tensor:
        """Each row scaled to run from 0 to 1. A flat one becomes zeros."""
        return bound_state(tf.cast(state, tf.float32))

    def _actions(self, action: Any, count: int) -> np.ndarray:
        return picks(numbers(action, (count,), "action"), self.num_actions, action)

    def _search(self, seen: np.ndarray) -> Result:
        found = self.mcts.search(
            seen, self.mcts.gamma, self.represent, num_simulations=self.num_simulations
        )
        self._searched = seen, found
        return found

    def mcts_inference(self, obs: Any) -> tuple[int, np.ndarray, np.ndarray]:
        """The action, the [A] visit shares and the [1] root value for one observation."""
        found = self._search(numbers(obs, (1, self.num_in), "obs"))
        return int(found.action[0]), found.visits[0] / found.visits.sum(), found.value

    def perceive(
        self, obs: Any, action: Any, reward: Any, next_obs: Any, done: Any, truncated: Any = False
    ) -> None:
        """Store a step, train once the replay holds `learning_starts`, log, and save.

        Its policy target is the last `mcts_inference` if that was of `obs`, and else a new search.
        With `truncated` it was a time limit, whatever `done` says.
        """
        with self._reading_a_step():
            seen, later = (
                numbers(x, (1, self.num_in), n) for x, n in ((obs, "obs"), (next_obs, "next_obs"))
            )
            (taken,), (paid,) = self._actions(action, 1), numbers(reward, (1,), "reward")
        self._notice_a_new_episode({VECTOR: seen})
        searched = self._searched
        found = (
            searched[1] if searched and np.array_equal(searched[0], seen) else self._search(seen)
        )
        legal = np.ones((1, self.num_actions), bool)
        before, after = ({VECTOR: vector, LEGAL: legal} for vector in (seen, later))
        row = one_row(before, taken, paid, after, bool(done) and not truncated, self._first)
        self._agent.store(row | {"policy": found.policy, "value": found.value})
        if self.time_step % self.config.train_freq == 0:
            self._agent.reanalyse()
        self._first, self._searched = False, None
        self._after_storing(float(paid), bool(done or truncated))

    def _load(self, stored: Checkpoint) -> None:
        super()._load(stored)
        self._searched = None

    def state(self) -> State:
        """The episode in progress, the temperature, and the count of noisy searches."""
        own = {"temperature": float(self.temperature), "draws": self.mcts.draws}
        return State({}, super().state().meta | own)

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        super().restore(state)
        self.temperature, self.mcts.draws = state.meta["temperature"], state.meta["draws"]


def _input_width(model: Any) -> Any:
    """What a model says of its input, or else what its first kernel does."""
    if hasattr(model, "num_in"):
        return model.num_in
    try:
        return model.input_shape[-1]
    except (AttributeError, ValueError):
        kernels = [w.shape for w in getattr(model, "weights", []) if len(w.shape) == 2]
    if not kernels:
        raise InputError(
            f"The representation model ({brief(model)}) does not tell the length of an "
            "observation. Pass num_in=, or give it a keras.Input."
        )
    return kernels[0][0]

"""The ported `MCTS` and `naive_search`, on the library's search."""

from typing import Any

import numpy as np

from tfddpg.algorithms.muzero.keras_model import require_fit, with_action
from tfddpg.core.errors import InputError
from tfddpg.core.seeding import derive
from tfddpg.nn.keras_models import called
from tfddpg.ops.support import Support, bound_state
from tfddpg.ports.classes.arguments import numbers, require_whole
from tfddpg.ports.classes.draws import drawing
from tfddpg.runtime.backend import tf
from tfddpg.search.searching import Result, Search
from tfddpg.search.settings import SearchSettings


class MCTS:
    """pUCT over a dynamics and a prediction model, compiled as one program.

    It follows the search settings of `agent`, which may be None. It adds noise to the root only
    while that agent's `temperature` is above 0.
    """

    def __init__(
        self,
        num_actions: int,
        dynamics_model: Any,
        prediction_model: Any,
        agent: Any = None,
        gamma: float = 0.99,
    ) -> None:
        (self.num_actions,) = require_whole(num_actions=num_actions)
        self.dynamics_model, self.prediction_model = dynamics_model, prediction_model
        self.agent, self.gamma, self.draws = agent, gamma, 0
        self._config = config = getattr(agent, "config", None)
        self._bins = config.value_bins if config else 1
        self._support = Support(config.largest_return, self._bins) if config else Support(1, 2)
        self._searches: dict[tuple[Any, ...], Search] = {}

    def bounded(self, state: tf.Tensor) -> tf.Tensor:
        """The state, scaled to [0, 1] if the agent's settings say so."""
        return bound_state(state) if self._config and self._config.bound_state else state

    def _number(self, output: tf.Tensor) -> tf.Tensor:
        return self._support.decode(tf.reshape(output, [output.shape[0], -1]))

    def predict(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, A] probabilities and [B] values."""
        outputs = called(self.prediction_model, state, "prediction model")
        require_fit("prediction", outputs, self.num_actions, self._bins)
        return outputs[0], self._number(outputs[1])

    def move(self, state: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The next state, its probabilities and value, and the reward."""
        outputs = called(
            self.dynamics_model, with_action(state, action, self.num_actions), "dynamics model"
        )
        require_fit("dynamics", outputs, state.shape[1], self._bins)
        state = self.bounded(outputs[0])
        return state, *self.predict(state), self._number(outputs[1])

    def search(self, rows: np.ndarray, gamma: float, encode: Any = None, **settings: Any) -> Result:
        """Search from [B, H] states, or from observations if they are to be `encode`d first."""
        gamma = float(numbers(gamma, (), "gamma"))
        form = gamma, encode, *settings.items()
        if form not in self._searches:
            self.predict(encode(rows) if encode else tf.constant(rows))  # it checks the values

            def initial(x: tf.Tensor) -> tuple[tf.Tensor, ...]:
                state = encode(x) if encode else x
                probabilities, value = self.predict(state)
                return state, tf.math.log(probabilities + 1e-12), value

            def recurrent(state: tf.Tensor, action: tf.Tensor) -> Any:
                state, probabilities, value, reward = self.move(state, action)
                discount = tf.fill(reward.shape, float(gamma))
                return state, reward, discount, tf.math.log(probabilities + 1e-12), value

            own = self._config.model_dump() if self._config else {"search": "puct"}
            kept = {name: x for name, x in own.items() if name in SearchSettings.model_fields}
            chosen = SearchSettings.layered(kept, settings)
            used = chosen.model_dump(exclude=set(chosen.unmet_conditions(chosen.holds)))
            used |= {name: own[name] for name in own.keys() & {"device", "deterministic_ops"}}
            self._searches.setdefault(form, Search(initial, recurrent, **used))
        temperature, seed = getattr(self.agent, "temperature", 0), None
        if temperature and settings.get("search") != "naive":
            with drawing:
                seed = derive(self._config.seed if self._config else 0, "search", self.draws)
                self.draws += 1
        return self._searches[form](rows, seed=seed, temperature=temperature)

    def run(self, num_simulations: int, root_state: Any) -> tuple[np.ndarray, np.ndarray]:
        """The [A] visit counts and the [1] value of one state, [1, H] or [H]."""
        state = numbers(root_state, (1, *(np.shape(root_state)[-1:] or [0])), "root_state")
        found = self.search(state, self.gamma, num_simulations=num_simulations)
        return found.visits[0].astype(np.int64), found.value


def naive_search(
    agent: Any, state: Any, num_actions: int, gamma: float, n: int = 3
) -> tuple[Any, np.ndarray]:
    """The first of the best `n` actions by the agent's model, and the [B] predicted value.

    `state` is [B, num_in] observations, or hidden states if their width differs from that. One row
    gives one action, and more an array of them.
    """
    if num_actions != agent.num_actions:
        raise InputError(
            f"num_actions should be the agent's, {agent.num_actions}, but is {num_actions}."
        )
    shape = np.shape(state)
    rows = numbers(state, (1, *shape)[-2:], "state")
    hidden = agent.num_in != rows.shape[1] == agent.num_hidden
    encode = None if hidden else agent.represent
    rows = rows if hidden else agent.observations(rows)
    found = agent.mcts.search(rows, gamma, encode, search="naive", naive_depth=n)
    predicted = agent.mcts.predict(encode(rows) if encode else rows)[1].numpy()
    return int(found.action[0]) if len(rows) == 1 else found.action, predicted

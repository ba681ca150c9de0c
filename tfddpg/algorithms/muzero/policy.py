"""MuZero's policy: a search with the model, from what the player to move sees."""

from functools import partial

from tfddpg.agents.search_policy import SearchingPolicy
from tfddpg.algorithms.muzero.config import OWN_MODELS, MuZeroConfig, is_sampled
from tfddpg.algorithms.muzero.keras_model import KerasModel
from tfddpg.algorithms.muzero.networks import DenseModel, Model, ResidualModel
from tfddpg.algorithms.muzero.observation_model import ObservationModel
from tfddpg.algorithms.muzero.sampling import Sampler
from tfddpg.core.spaces import Space
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.keys import Key
from tfddpg.parts import EnvSpec, PolicyOutput, Preprocessor, Tensors, tf
from tfddpg.search.searching import Result, search_in_graph
from tfddpg.search.settings import SearchSettings


def make_model(preprocessor: Preprocessor, config: MuZeroConfig, actions: Space) -> Model:
    """The kind of model that the settings and the spaces call for."""
    if config.representation:
        return KerasModel(preprocessor, config, {r: config.own_model(r) for r in OWN_MODELS})
    if config.hidden_state == "observation":
        return ObservationModel(preprocessor, config)
    kind = ResidualModel if config.is_residual(len(preprocessor.images)) else DenseModel
    sampler = Sampler(actions, config.sampled_actions) if is_sampled(actions) else None
    return kind(preprocessor, config, sampler)


class SearchPolicy(SearchingPolicy):
    """It needs nothing but the observation.

    Attributes:
        discount: Between a move and the next. It is negative where that is always the opponent's.
    """

    def __init__(self, spec: EnvSpec, config: MuZeroConfig, model: Model | None = None) -> None:
        preprocessor = Preprocessor.of(spec.solo, config)
        self.model = model or make_model(preprocessor, config, spec.solo.action)
        super().__init__(spec, config, preprocessor, self.model)
        self.searches = config.eval_simulations != 0
        self.has_opponent = spec.turns and not config.shared_reward
        alternates = self.has_opponent and not config.learn_rules
        self.discount = -config.gamma if alternates else config.gamma

    def search(
        self,
        inputs: Tensors,
        settings: SearchSettings,
        key: Key | None = None,
        temperature: tf.Tensor | float = 1.0,
    ) -> Result:
        """Search from raw inputs, in the graph."""
        root = self.model.root(self.model.represent(self.normalise(inputs)))
        step = partial(self.model.recurrent, self.discount)
        widest = max(self.config.net_arch, default=0)
        return search_in_graph(root, step, settings, inputs[LEGAL], key, temperature, widest)

    def search_again(self, inputs: Tensors, counter: tf.Tensor) -> Result:
        """Reanalyse stored inputs. The `counter` decides any random numbers."""
        return self.search(inputs, self.config)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Choose actions."""
        if mode != "train" and not self.searches:
            return self.without_search(inputs)[0]
        key, temperature = self.exploring(inputs[LEGAL].shape[0], tick, mode)
        with self.rounding(mode):
            found = self.search(inputs, self.config.searching(mode), key, temperature)
        return self.conclude(found, inputs[LEGAL], key, tick, mode)

    def guess(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        return self.model.root(self.model.represent(self.normalise(inputs)))[1:]

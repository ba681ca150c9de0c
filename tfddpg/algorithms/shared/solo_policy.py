"""What the policies with one set of networks share: the normaliser and the stored weights."""

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.records import State, prefixed
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.weights import Saved, Tensors, Variables
from tfddpg.ops.backend import tf
from tfddpg.ops.normalisers import Moments


class SoloPolicy:
    """A subclass observes and acts."""

    def __init__(
        self, spec: EnvSpec, settings: AlgorithmConfig, layout: Preprocessor, variables: Variables
    ) -> None:
        self.spec, self.layout, self.remembers = spec, layout, settings.frame_stack > 1
        self.masked = False if layout.options else None
        self.moments = None
        if settings.normalize_observations and layout.vector_size:
            self.moments = Moments(layout.vector_size)
            variables = {**variables, **prefixed("observation_moments", self.moments.variables)}
        self.saved, self.tracked = Saved(variables), [VECTOR] * bool(self.moments)

    def observing(self, group: str) -> tuple[Preprocessor, Moments | None]:
        """What turns the observations of the only group into normalised inputs."""
        return self.layout, self.moments

    def normalise(self, inputs: Tensors) -> Tensors:
        """Inputs as the networks take them, in the graph."""
        if self.moments is None:
            return dict(inputs)
        return inputs | {VECTOR: self.moments.standardise(inputs[VECTOR])}

    def track(self, inputs: Tensors, valid: tf.Tensor) -> None:
        """Let the normaliser see the [N, ...] rows of the `tracked` inputs."""
        if self.moments:
            self.moments.update(inputs[VECTOR], valid)

    def state(self) -> State:
        """The weights and the observation normaliser."""
        return State(self.saved.state().arrays, {"masked": self.masked})

    def restore(self, state: State) -> None:
        """Take them from `state`."""
        self.saved.restore(state)
        self.masked = state.meta.get("masked", self.masked)

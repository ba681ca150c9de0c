"""What the policies of off-policy agents share: inputs, the network pass, warm-up and scaling."""

import numpy as np

from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig
from tfddpg.core.records import Decision, Scene, State, prefixed
from tfddpg.core.seeding import Draws
from tfddpg.core.spaces import SOLO, Arrays, EnvSpec
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.host_mlp import HostMLP
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Saved, Tensors, Variables
from tfddpg.ops.actions import action_codec
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import Compiled
from tfddpg.ops.normalisers import Moments


class HeadPolicy:
    """An encoder and a dense head. A subclass's `choose` turns the head's output into actions.

    Without images the head runs in NumPy, from a snapshot that each update hands back.
    """

    def __init__(
        self,
        spec: EnvSpec,
        settings: OffPolicyConfig,
        encoder: Encoder,
        head: MLP,
        variables: Variables,
    ) -> None:
        self.spec = spec
        self.layout = Preprocessor(spec.solo.observation, settings)
        self.actions = action_codec(spec.solo.action)
        self._uniform = Draws(settings.seed, "warmup", self.actions.size, uniform=True)
        at_random = settings.warmup == "uniform" and not settings.init_from
        self._random_steps = settings.learning_starts if at_random else 0
        self.remembers = settings.frame_stack > 1
        self.moments = None
        if settings.normalize_observations and self.layout.vector_size:
            self.moments = Moments(self.layout.vector_size)
            variables = {**variables, **prefixed("observation_moments", self.moments.variables)}
        self.encoder, self.head, self._saved = encoder, head, Saved(variables)
        self._compiled = Compiled(self._forward_columns, "policy")
        self._host = None if self.layout.images else HostMLP(head, self.moments)
        self.refresh()

    def normalise(self, inputs: Tensors) -> Tensors:
        """Inputs as the networks take them, in the graph."""
        if self.moments is None:
            return dict(inputs)
        return inputs | {VECTOR: self.moments.standardise(inputs[VECTOR])}

    def forward(self, inputs: Tensors) -> tf.Tensor:
        """The head's output, in the graph."""
        return self.head(self.encoder(self.normalise(inputs)))

    def _forward_columns(self, *columns: tf.Tensor) -> list[tf.Tensor]:
        return [self.forward(dict(zip(self.layout.columns, columns, strict=True)))]

    def output(self, inputs: Arrays) -> np.ndarray:
        """The head's output, on the host."""
        if self._host:
            return self._host(inputs[VECTOR])
        return self._compiled(*[inputs[name] for name in self.layout.columns])[0]

    def snapshot(self) -> tf.Tensor:
        """What `refresh` takes. It is empty where the policy acts through the graph."""
        return self._host.snapshot() if self._host else tf.zeros([0])

    def refresh(self, snapshot: np.ndarray | None = None) -> None:
        """Bring the NumPy copy up to date. Whoever changes the variables must call this."""
        if self._host:
            self._host.load(self.snapshot().numpy() if snapshot is None else snapshot)

    def observe(self, scene: Scene, previous: Arrays | None) -> Arrays:
        """Network inputs."""
        return self.layout(scene.views[SOLO].observation, previous)

    def initial_memory(self, size: int) -> Arrays:
        """Nothing, unless a subclass keeps something."""
        return {}

    def act(self, inputs: Arrays, memory: Arrays, tick: int, mode: str) -> Decision:
        """Choose actions."""
        size = len(next(iter(inputs.values())))
        if mode == "train" and tick * size < self._random_steps:
            return self.decide(self.actions.nearest(self._uniform.at(tick, size)), memory)
        return self.choose(inputs, memory, tick, explore=mode != "greedy")

    def choose(self, inputs: Arrays, memory: Arrays, tick: int, explore: bool) -> Decision:
        """The policy's own actions."""
        raise NotImplementedError

    def decide(self, action: np.ndarray, memory: Arrays) -> Decision:
        """The decision to take a [B, A] action, in [-1, 1] or one-hot."""
        return Decision({SOLO: self.actions.to_env(action)}, {"action": action}, memory)

    def state(self) -> State:
        """The weights and the observation normaliser."""
        return self._saved.state()

    def restore(self, state: State) -> None:
        """Take the weights and the observation normaliser from `state`."""
        self._saved.restore(state)
        self.refresh()

"""A policy that is one pass through a network, in the graph or in NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from tfddpg.algorithms.shared.solo_policy import SoloPolicy
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.records import Decision, Scene, State
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO, EnvSpec
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.gru import GRU
from tfddpg.nn.host_mlp import HostMLP
from tfddpg.nn.inputs import LEGAL, VECTOR, Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Tensors, Variables
from tfddpg.ops.arrays import Array
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import Compiled
from tfddpg.ops.devices import on_accelerator

#: Products in one step up to which NumPy acts even beside a GPU. It is an estimate, not measured.
MOST_HOST_WORK = 2**22


class HeadPolicy(SoloPolicy, ABC):
    """An encoder, an optional GRU and a dense head. A subclass's `act` turns `run` into actions.

    A head alone runs in NumPy, from a snapshot that each update hands back.
    """

    def __init__(
        self,
        spec: EnvSpec,
        settings: AlgorithmConfig,
        layout: Preprocessor,
        encoder: Encoder,
        head: MLP,
        variables: Variables,
        gru: GRU | None = None,
    ) -> None:
        super().__init__(spec, settings, layout, variables)
        self.remembers |= gru is not None
        self.encoder, self.gru, self.head, self.convolves = encoder, gru, head, encoder.convolves
        self._seen = [name for name in layout.columns if name != LEGAL]
        self._given = [
            "output",
            *head.extra,
            *["latent"] * bool(head.extra),
            *["state"] * bool(gru),
        ]
        self._compiled = Compiled(self._forward_columns, "policy")
        work = settings.num_envs * sum(v.shape.num_elements() for v in self.saved.named.values())
        in_numpy = encoder.plain and not gru and not (on_accelerator() and work > MOST_HOST_WORK)
        self._host = HostMLP(head, self.moments) if in_numpy else None
        self.refresh()

    def _forward(self, inputs: Tensors, memory: Tensors) -> Tensors:
        features = self.encoder(self.normalise(inputs))
        if self.gru is None:
            return self.head.in_detail(features)
        state = self.gru.step(features, memory["state"])
        return self.head.in_detail(state) | {"state": state}

    def _forward_columns(self, *columns: tf.Tensor) -> list[tf.Tensor]:
        named = dict(zip([*self._seen, "state"], columns, strict=False))
        results = self._forward(named, named)
        return [results[name] for name in self._given]

    def run(self, inputs: Arrays, memory: Arrays) -> Arrays:
        """`MLP.in_detail` of the head, and the GRU's new `state`. Tensors give tensors."""
        if not isinstance(inputs[self._seen[0]], np.ndarray):
            return self._forward(inputs, memory)
        if self._host:
            return self._host(inputs[VECTOR])
        columns = [inputs[name] for name in self._seen] + ([memory["state"]] if self.gru else [])
        return dict(zip(self._given, self._compiled(*columns), strict=True))

    @abstractmethod
    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Decision:
        """Choose actions."""

    def report(self, numbers: tf.Tensor) -> list[tf.Tensor]:
        """A call's outputs: a vector of `numbers`, and the weights if they are used in NumPy."""
        return self._host.snapshot(numbers) if self._host else [numbers]

    def read_report(self, report: Sequence[np.ndarray]) -> list[float]:
        """Take the weights from a `report`, and give its numbers."""
        return list((self._host.load(report) if self._host else report[0]).tolist())

    def refresh(self) -> None:
        """Bring the NumPy copy up to date, after a change that no `report` followed."""
        self.read_report([tensor.numpy() for tensor in self.report(tf.zeros([0]))])

    def observe(self, scene: Scene, previous: Arrays | None) -> Arrays:
        """Network inputs."""
        view = scene.views[SOLO]
        if view.legal is not None:
            self.masked = True
        return self.layout.observe(view, previous)

    def initial_memory(self, size: int) -> Arrays:
        """The GRU's state, if there is one."""
        return {"state": np.zeros((size, self.gru.size), np.float32)} if self.gru else {}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.refresh()

"""A single agent's policy that is one pass through a network, in the graph or in NumPy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.recurrent_replay import recorded_memory
from tfddpg.core.errors import require_members
from tfddpg.core.records import PolicyOutput, State
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import LEGAL, VECTOR
from tfddpg.nn.network import Network
from tfddpg.nn.snapshot import Snapshot
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.runtime.devices import on_accelerator

#: Products in one step up to which NumPy acts even beside a GPU. It is an estimate, not measured.
MOST_HOST_WORK = 2**22
#: Held noise that is any wider throws a body over, and the replay then holds little else.
WARM_UP_DEVIATION = 0.5


class ActorPolicy(BasePolicy):
    """A subclass's `decide` turns `run` into actions, and is given arrays or tensors.

    A network of built-in dense layers runs in NumPy, from a snapshot that each update hands back.

    Attributes:
        head: The `ActionHead`.
    """

    def __init__(
        self, spec: EnvSpec, config: Any, network: Network, *, scaled: bool = True
    ) -> None:
        preprocessor, layers, convolves = (
            network.preprocessor,
            network.layers,
            network.encoder.convolves,
        )
        super().__init__(
            spec, config, preprocessor, network.variables, convolves=convolves, scaled=scaled
        )
        self.network, self.head = network, self.heads[spec.solo.name]
        self.has_memory |= bool(network.state_size)
        self._seen = [name for name in preprocessor.columns if name != LEGAL]
        self._given = ["output", *layers.mlp.extra]
        if layers.mlp.extra:  # gSDE's noise is made from both
            self._given.append("latent")
        if network.state_size:
            self._given.append("state")
        self._forward_compiled = Compiled(self._forward_columns, "policy")
        work = config.num_envs * sum(v.shape.num_elements() for v in self.saved.named.values())
        is_dense = network.encoder.plain and layers.built_in and not network.gru
        self._snapshot = None
        if is_dense and not (on_accelerator() and work > MOST_HOST_WORK):
            self._snapshot = Snapshot(layers.mlp, self.moments_of(spec.solo.name))
        self._refresh()

    def _forward(self, inputs: Tensors, memory: Tensors) -> Tensors:
        network, size = self.network, self.config.encoder_memory
        if not size:
            features = network.encoder(self.normalise(inputs))
            return network.forward(features, state=memory.get("state"))
        features = network.encoder(self.normalise(inputs) | {"state": memory["state"]})
        return network.forward(features) | {"state": features[:, -size:]}

    def _forward_columns(self, *columns: tf.Tensor) -> list[tf.Tensor]:
        named = dict(zip([*self._seen, "state"], columns, strict=False))
        results = self._forward(named, named)
        return [results[name] for name in self._given]

    def run(self, inputs: Arrays, memory: Arrays) -> Arrays:
        """What `Network.forward` gives for inputs that are not yet normalised."""
        if not isinstance(inputs[self._seen[0]], np.ndarray):
            return self._forward(inputs, memory)
        if self._snapshot:
            if self._is_outdated:
                self._refresh()
            return self._snapshot(inputs[VECTOR])
        columns = [inputs[name] for name in self._seen]
        if self.network.state_size:
            columns.append(memory["state"])
        return dict(zip(self._given, self._forward_compiled(*columns), strict=True))

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """Choose actions. Only the network is compiled, if anything is."""
        return self.decide(inputs, memory, tick, mode)

    def output(self, drawn: Arrays, record: Arrays, memory: Arrays) -> PolicyOutput:
        """What `decide` returns for an action that was `drawn`, as `ActionHead` has it."""
        return PolicyOutput({self.head.name: self.head.to_env(drawn)}, record, memory)

    def initial_memory(self, size: int) -> Arrays:
        """The GRU's state, if there is one."""
        width = self.network.state_size
        return {"state": np.zeros((size, width), np.float32)} if width else {}

    def report(self, numbers: tf.Tensor) -> list[tf.Tensor]:
        return self._snapshot.snapshot(numbers) if self._snapshot else [numbers]

    def read_report(self, report: Sequence[np.ndarray]) -> list[float]:
        return list((self._snapshot.load(report) if self._snapshot else report[0]).tolist())

    def outdate(self) -> None:
        self._is_outdated = True

    def _refresh(self) -> None:
        """Bring the NumPy copy up to date."""
        self.read_report([tensor.numpy() for tensor in self.report(tf.zeros([0]))])
        self._is_outdated = False

    def restore(self, state: State) -> None:
        super().restore(state)
        self._refresh()


#: [B, A] actions as vectors, and the memory that follows them.
Choice = tuple[Array, Arrays]


class WarmUpPolicy(ActorPolicy):
    """A subclass writes `choose(inputs, memory, tick, mode)`, which gives a `Choice`.

    The first `learning_starts` actions are random, if the settings ask for that. A decision
    records the `action` as a vector, and with `recurrent` the memory from before and after it.
    """

    if TYPE_CHECKING:

        def choose(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Choice: ...

    def __init__(self, spec: EnvSpec, config: Any, network: Network) -> None:
        require_members(self, ["choose"], "The policy")
        super().__init__(spec, config, network)
        self._warm_up_steps = config.learning_starts if config.warms_up_at_random else 0

    def decide(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """A random legal action, or the one that `choose` gives."""
        head, example = self.head, next(iter(inputs.values()))
        xp, envs = ops_for(example), example.shape[0]

        def at_random() -> Choice:
            if self.config.warmup == "noise":
                noise = head.pink_noise(self.config.noise_hold, tick, envs, "warmup")
                scores = xp.tanh(WARM_UP_DEVIATION * noise)
            else:
                scores = head.noise("uniform", head.size, tick, envs, "warmup")
            return head.to_vector(head.from_vector(scores, inputs)), memory

        def own() -> Choice:
            return self.choose(inputs, memory, tick, mode)

        if mode == "train" and self._warm_up_steps:
            action, after = xp.cond(self.steps(tick, envs) < self._warm_up_steps, at_random, own)
        else:
            action, after = own()
        record = {"action": action}
        if self.config.encoder_memory:
            after = after | {"state": self.run(inputs, memory)["state"]}
            record |= recorded_memory(memory, after)
        return self.output(head.from_vector(action, inputs), record, after)

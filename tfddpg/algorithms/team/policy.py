"""What the policies of teams share: their inputs, their compiled call and their stored weights."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tfddpg.algorithms.team.config import TeamConfig
from tfddpg.algorithms.team.networks import Senses, swap
from tfddpg.core.records import Decision, Scene, State, prefixed
from tfddpg.core.seeding import Distribution
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import Group
from tfddpg.nn.inputs import LEGAL, VECTOR, Preprocessor
from tfddpg.nn.team_inputs import ACTING, CORRECTION, STATE, TeamLayout
from tfddpg.nn.weights import Saved, Tensors
from tfddpg.ops.actions import BoxActions, Choices
from tfddpg.ops.arrays import Array
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import by_mode
from tfddpg.ops.noise import Noise
from tfddpg.ops.normalisers import Moments


class GroupActions:
    """The Boxes and the choices of a group's action space, and their noise. In the graph.

    Attributes:
        size: The length of an actor's output: a number for each value of the Boxes, then logits.
    """

    def __init__(self, group: Group, seed: int, *, scaled: bool = True) -> None:
        self.name, self.players = group.name, len(group.players)
        self.boxes, self.choices = BoxActions(group.action, scaled=scaled), Choices(group.action)
        self.size, self._seed = self.boxes.size + self.choices.size, seed

    def noise(
        self, kind: Distribution, size: int, tick: tf.Tensor, envs: int, stream: str
    ) -> tf.Tensor:
        """[P, envs, size] numbers that are normal, uniform or gumbel."""
        noise = Noise(self._seed, f"{stream}/{kind}/{self.name}", self.players * size, kind)
        return swap(tf.reshape(noise.at(tick, envs), [envs, self.players, size]))

    def table(self, logits: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        """[P, B, choices, widest] from [P, B, options] logits, without the illegal options."""
        legal = swap(inputs[f"{self.name}/{LEGAL}"])
        table = self.choices.table(
            *(tf.reshape(x, [-1, self.choices.size]) for x in (logits, legal))
        )
        return tf.reshape(table, [*logits.shape[:2], *table.shape[1:]])

    def to_env(self, values: tf.Tensor | None, picks: tf.Tensor | None) -> Tensors:
        """[B, P, ...] leaves from [P, B, ...] values of the Boxes and numbers of options."""
        leaves: Tensors = {}
        for codec, x in ((self.boxes, values), (self.choices, picks)):
            if codec.size and x is not None:
                leaves |= codec.to_env(tf.reshape(swap(x), [-1, x.shape[2]]))
        return {n: tf.reshape(x, [-1, self.players, *x.shape[2:]]) for n, x in leaves.items()}


class TeamPolicy(ABC):
    """All agents act in one compiled call. A subclass writes `decide`, and builds on `senses`.

    The players of a group have one observation normaliser between them.
    """

    def __init__(self, layout: TeamLayout, config: TeamConfig, senses: Senses) -> None:
        self.spec, self.layout, self.senses = layout.spec, layout, senses
        self.remembers = config.frame_stack > 1
        self.masked = False if any(own.options for own in layout.groups.values()) else None
        self.convolves = senses.convolves
        self._moments = {}
        if config.normalize_observations:
            self._moments = {owner: Moments(size) for owner, size in layout.vectors.items()}
        self.tracked = [f"{owner}/{VECTOR}" for owner in self._moments]
        self.tracked += [f"{owner}/{ACTING}" for owner in self._moments if owner != STATE]
        self._seen = [
            name
            for name in layout.columns
            if not name.startswith(f"{STATE}/") and not name.endswith(f"/{CORRECTION}")
        ]
        self._compiled = by_mode(self._act, "policy")

    @abstractmethod
    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> Decision:
        """Choose actions from normalised inputs, in the graph."""

    def _act(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> Decision:
        return self.decide(self.normalise(inputs), memory, tick, mode)

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Decision:
        """Choose actions."""
        seen = {name: inputs[name] for name in self._seen}
        if not isinstance(tick, int):
            return self._act(seen, memory, tick, mode)
        decision: Decision = self._compiled[mode](seen, memory, np.array(tick, np.int64))
        return decision

    def observe(self, scene: Scene, previous: Arrays | None) -> Arrays:
        """Network inputs."""
        if self.masked is False:
            masks = [view.legal for view in scene.views.values() if view.legal is not None]
            self.masked = any(not isinstance(m, np.ndarray) or not m.all() for m in masks)
        return self.layout.observe(scene, previous)

    def initial_memory(self, size: int) -> Arrays:
        """None, unless a subclass has some."""
        return {}

    def observing(self, group: str) -> tuple[Preprocessor, Moments | None]:
        """What turns a group's observations into normalised inputs."""
        return self.layout.groups[group], self._moments.get(group)

    def normalise(self, inputs: Tensors) -> Tensors:
        """Inputs as the networks take them, in the graph."""
        named = {f"{owner}/{VECTOR}": moments for owner, moments in self._moments.items()}
        return {n: named[n].standardise(x) if n in named else x for n, x in inputs.items()}

    def track(self, inputs: Tensors, valid: tf.Tensor) -> None:
        """Let the normalisers see the [N, ...] rows of the `tracked` inputs."""
        for owner, moments in self._moments.items():
            rows = inputs[f"{owner}/{VECTOR}"]
            real = valid if owner == STATE else valid[:, None] & inputs[f"{owner}/{ACTING}"]
            moments.update(tf.reshape(rows, [-1, rows.shape[-1]]), tf.reshape(real, [-1]))

    def report(self, numbers: tf.Tensor) -> list[tf.Tensor]:
        """A call's outputs."""
        return [numbers]

    def read_report(self, report: Sequence[np.ndarray]) -> list[float]:
        """The numbers of a `report`."""
        return list(report[0].tolist())

    @cached_property
    def saved(self) -> Saved:
        """The actors' weights and the normalisers."""
        variables = dict(self.senses.blocks)
        for owner, moments in self._moments.items():
            variables |= prefixed(f"{owner}/observation_moments", moments.variables)
        return Saved(variables)

    def state(self) -> State:
        """The actors and the observation normalisers."""
        return State(self.saved.state().arrays, {"masked": self.masked})

    def restore(self, state: State) -> None:
        """Take them from `state`."""
        self.saved.restore(state)
        self.masked = state.meta.get("masked", self.masked)

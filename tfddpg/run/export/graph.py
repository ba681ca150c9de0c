"""A policy as one function from raw observations to actions, with flat, named tensors."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfddpg.agents.policy import ExportPart
from tfddpg.core.masks import MASK_KEY, option_counts
from tfddpg.core.records import GroupObservation, Observations, prefixed, under
from tfddpg.core.spaces import Space
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.nn.weights import Tensors
from tfddpg.ops.graph_arrays import select, single_precision
from tfddpg.runtime.backend import tf

START = "episode_start"
_MEANINGS = {
    MASK_KEY: "true for each legal option, with the options of all choices side by side",
    START: "true on an episode's first observation, where the state inputs are ignored",
    "mean": "of the Gaussian over the Box actions, before any tanh, scaling or clipping",
    "std": "of that Gaussian",
    "probabilities": "of each option, with the options of all choices side by side",
    "value": "the return that the agent expects",
}


def _identifiers(prefix: str, keys: Iterable[str]) -> dict[str, str]:
    """A name for each key that every format accepts."""
    names: dict[str, str] = {}
    for key in keys:
        name = "_".join([prefix, *re.findall(r"[a-z0-9]+", key.lower())])
        while name in names.values() or name == MASK_KEY:
            name += "_"
        names[key] = name
    return names


def _dtype(leaf: Space) -> str:
    return "float32" if leaf.dtype.startswith("float") else leaf.dtype


class Graph:
    """It acts as `predict` does, without exploring.

    Args:
        search: Whether a policy that can search does. If not, it takes its network's best move.

    Attributes:
        observations, actions, states: Tensor names, by leaf or by the name of a part of the state.
        inputs: The shape and the dtype of each, by name.
    """

    def __init__(self, part: ExportPart, size: int, search: bool) -> None:
        self.part, self.size, self._policy = part, size, part.policy
        self.searches = search and part.policy.searches
        self.network_only = not search and part.policy.searches
        group, masked = part.group, part.policy.masked
        self.observations = _identifiers("observation", group.observation.leaves)
        self.actions = _identifiers("action", group.action.leaves)
        self.inputs = {
            self.observations[key]: tf.TensorSpec([size, *leaf.shape], _dtype(leaf))
            for key, leaf in group.observation.leaves.items()
        }
        self.options = sum(option_counts(group.action)) if masked else 0
        self.mask = self.observations.get(MASK_KEY, MASK_KEY) if self.options else None
        if self.mask == MASK_KEY:
            self.inputs[MASK_KEY] = tf.TensorSpec([size, self.options], tf.bool)
        self.states: dict[str, str] = {}
        if part.policy.has_memory:
            shape = size, len(group.players)
            seen = self._policy.observe(
                self._observations(blank_value(group.observation, shape), None), None
            )
            frames = {n: x for n, x in seen.items() if x.dtype != bool and "correction" not in n}
            state = prefixed("inputs", frames if self._policy.preprocessor.stack > 1 else {})
            memory = {n: x for n, x in self._policy.initial_memory(size).items() if n != "noise"}
            state |= prefixed("memory", memory)
            self.states = {key: f"state_{number}" for number, key in enumerate(state)}
            self.inputs |= {
                self.states[n]: tf.TensorSpec(x.shape, x.dtype) for n, x in state.items()
            }
            self.inputs[START] = tf.TensorSpec([size], tf.bool)

    def _observations(self, leaves: Tensors, legal: Any) -> Observations:
        everyone = np.ones((self.size, len(self.part.group.players)), bool)
        return Observations(
            {self.part.group.name: GroupObservation(leaves, everyone, everyone, legal)}
        )

    def __call__(self, given: Tensors) -> Tensors:
        """The outputs by name."""
        policy, group, place = self._policy, self.part.group, self.part.place

        def for_all(x: tf.Tensor) -> tf.Tensor:
            return tf.stack([x] * len(group.players), axis=1)

        leaves = {key: for_all(given[name]) for key, name in self.observations.items()}
        legal = None
        if self.mask:
            rows = tf.reshape(tf.cast(given[self.mask], tf.float32), [self.size, -1])
            legal = for_all(rows) > 0
        observations = self._observations(leaves, legal)
        inputs, memory = tf.nest.map_structure(
            tf.convert_to_tensor,
            (policy.observe(observations, None), policy.initial_memory(self.size)),
        )
        if self.states:
            state = {key: given[name] for key, name in self.states.items()}
            if before := under("inputs", state):
                later = policy.observe(observations, inputs | before)
                inputs |= select(
                    given[START], *({n: x[n] for n in before} for x in (inputs, later))
                )
            kept = under("memory", state)
            memory |= select(given[START], {name: memory[name] for name in kept}, kept)
        with single_precision():
            policy_output, extras = policy.exported(inputs, memory, self.searches)
        outputs = {
            self.actions[key]: x[:, place] for key, x in policy_output.actions[group.name].items()
        }
        outputs |= {n.rpartition("/")[2]: x[:, place] if "/" in n else x for n, x in extras.items()}
        after = prefixed("inputs", inputs) | prefixed("memory", policy_output.memory)
        return outputs | {f"next_{name}": after[key] for key, name in self.states.items()}

    def describe(self, outputs: Tensors) -> dict[str, Any]:
        """What the JSON file says of the tensors."""
        group, meanings = self.part.group, dict(_MEANINGS)
        spaces = (
            ("observation", self.observations, group.observation),
            ("action", self.actions, group.action),
        )
        for what, names, space in spaces:
            for key, name in names.items():
                meanings[name] = f"the {what}{f' entry {key}' if key else ''}: {space.leaves[key]}"
        for name in self.states.values():
            meanings[name] = f"next_{name} of the call before; anything as an episode starts"
            meanings[f"next_{name}"] = f"pass it as {name} in the next call"
        return {
            kind: {
                name: {"shape": list(x.shape), "dtype": x.dtype.name, "meaning": meanings[name]}
                for name, x in tensors.items()
            }
            for kind, tensors in (("inputs", self.inputs), ("outputs", outputs))
        }

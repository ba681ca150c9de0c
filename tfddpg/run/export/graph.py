"""A policy as one function from raw observations to actions, with flat, named tensors."""

from functools import cached_property
from typing import Any

import numpy as np

from tfddpg.agents.policy import ExportPart
from tfddpg.core.masks import MASK_KEY, option_counts
from tfddpg.core.records import GroupObservation, Observations, prefixed, under
from tfddpg.core.spaces import FLOAT32_MAX, Space
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.nn.team_inputs import TeamPreprocessor
from tfddpg.nn.weights import Tensors
from tfddpg.ops.graph_arrays import for_export, select
from tfddpg.run.export.names import INPUTS_OK, START, identifiers
from tfddpg.run.ranges import NEAR, widened
from tfddpg.runtime.backend import tf

_MEANINGS = {
    MASK_KEY: "true for each legal option, with the options of all choices side by side",
    START: "true on an episode's first observation, where the state inputs are ignored",
    "mean": "of the Gaussian over the Box actions, before any tanh, scaling or clipping",
    "std": "of that Gaussian",
    "probabilities": "of each option, with the options of all choices side by side",
    INPUTS_OK: "true if the observation is finite, and lies within its `accepted` range",
    "value": "the return that the agent expects",
}


def _dtype(leaf: Space) -> str:
    return "float32" if leaf.dtype.startswith("float") else leaf.dtype


def _padded(rows: tf.Tensor, length: int) -> tf.Tensor:
    missing = length - rows.shape[1]
    return tf.pad(rows, [[0, 0], [0, missing]]) if missing else rows


class Graph:
    """It acts as `predict` does.

    Args:
        size: The observations that a call takes. None stands for any number.
        search: Whether a policy that can search does. If not, it takes its network's best move.
        draws: Whether actions are drawn. The `likeliest` ones are then further outputs.

    Attributes:
        observations, actions, states: Tensor names, by leaf or by the name of a part of the state.
        inputs: The shape and the dtype of each, by name, for a batch of `size`.
        seen: By leaf, the statistics of the observations in training, as far as they are known.
        size: It is 1 if calls take `any_size`.
    """

    def __init__(
        self, part: ExportPart, size: int | None, search: bool, draws: bool = False
    ) -> None:
        self.any_size, size = size is None, size or 1
        self.part, self.size, self._policy = part, size, part.policy
        self.searches = search and part.policy.searches
        self.network_only = not search and part.policy.searches
        group, masked = part.group, part.policy.masked
        self.observations = identifiers("observation", group.observation.leaves)
        self.actions = identifiers("action", group.action.leaves)
        self.likeliest = {k: f"likeliest_{x}" if draws else x for k, x in self.actions.items()}
        self.inputs = {
            self.observations[key]: tf.TensorSpec([size, *leaf.shape], _dtype(leaf))
            for key, leaf in group.observation.leaves.items()
        }
        self.options = sum(option_counts(group.action)) if masked else 0
        self.mask = self.observations.get(MASK_KEY, MASK_KEY) if self.options else None
        if self.mask == MASK_KEY:
            self.inputs[MASK_KEY] = tf.TensorSpec([size, self.options], tf.bool)
        self.seen = part.policy.seen_in_training(part.policy.spec.solo, part.place)
        self.states: dict[str, str] = {}
        if part.policy.has_memory:
            shape = size, len(group.players)
            blank = blank_value(part.policy.spec.solo.observation, shape)
            seen = self._policy.observe(self._observations(blank, np.ones(shape, bool), None), None)
            frames = {n: x for n, x in seen.items() if x.dtype != bool}
            state = prefixed("inputs", frames if self._policy.preprocessor.stack > 1 else {})
            memory = {n: x for n, x in self._policy.initial_memory(size).items() if n != "noise"}
            state |= prefixed("memory", memory)
            self.states = {key: f"state_{number}" for number, key in enumerate(state)}
            self.inputs |= {
                self.states[n]: tf.TensorSpec(x.shape, x.dtype) for n, x in state.items()
            }
            self.inputs[START] = tf.TensorSpec([size], tf.bool)

    def _observations(self, leaves: Tensors, everyone: Any, legal: Any) -> Observations:
        view = GroupObservation(leaves, everyone, everyone, legal)
        return Observations({self.part.group.name: view})

    def signature(self, size: int | None) -> list[tf.TensorSpec]:
        """The named inputs for a batch of that size."""
        return [tf.TensorSpec([size, *x.shape[1:]], x.dtype, n) for n, x in self.inputs.items()]

    def _traced(self, inputs: Tensors) -> Tensors:
        function = tf.function(self._act, autograph=False)
        return dict(function.get_concrete_function(inputs).structured_outputs)

    @cached_property
    def outputs(self) -> Tensors:
        """The shape and the dtype of each, by name, for a batch of `size`."""
        return self._traced(self.inputs)

    @cached_property
    def loops(self) -> bool:
        """Whether a batch of any size is taken one observation at a time.

        It is if the policy must know the size of its batch, as a search must and a user's code may.
        """
        if not self.any_size or self.searches:
            return self.any_size
        try:
            self._traced({spec.name: spec for spec in self.signature(None)})
        except (TypeError, ValueError):
            return True
        return False

    def __call__(self, given: Tensors) -> Tensors:
        """The outputs by name."""
        act = self._act
        if self.searches:
            act = tf.function(act, autograph=False, jit_compile=True)
        if next(iter(given.values())).shape[0] or not self.loops:
            return dict(act(given))

        def act_alone(row: Tensors) -> Tensors:
            return {name: x[0] for name, x in act({n: x[None] for n, x in row.items()}).items()}

        rows = {name: tf.TensorSpec(x.shape[1:], x.dtype) for name, x in self.outputs.items()}
        return dict(tf.map_fn(act_alone, given, fn_output_signature=rows))

    def _accepted(self, key: str) -> list[np.ndarray]:
        """A leaf's finite range: about what training saw, or else what its space allows."""
        leaf, seen = self.part.group.observation.leaves[key], self.seen.get(key, {})
        ends = widened(seen, NEAR) if "low" in seen else (leaf.low, leaf.high)
        finite = (np.float32(np.clip(x, -FLOAT32_MAX, FLOAT32_MAX)) for x in ends)
        return [np.asarray(x.flat[0] if (x == x.flat[0]).all() else x) for x in finite]

    def _inputs_ok(self, given: Tensors) -> tf.Tensor:
        """[B] bool. A NaN fails both comparisons."""
        faults = []
        for key, name in self.observations.items():
            x, (low, high) = tf.cast(given[name], tf.float32), self._accepted(key)
            outside = 1 - tf.cast(x >= low, tf.float32) * tf.cast(x <= high, tf.float32)
            size = self.part.group.observation.leaves[key].size
            faults.append(tf.reduce_sum(tf.reshape(outside, [-1, size]), axis=1))
        return sum(faults) < 0.5

    def _act(self, given: Tensors) -> Tensors:
        policy, group, place = self._policy, self.part.group, self.part.place
        example, players = next(iter(given.values())), len(group.players)
        size = example.shape[0]

        def for_all(x: tf.Tensor) -> tf.Tensor:
            return tf.stack([x] * players, axis=1)

        def for_batch(x: Any) -> tf.Tensor:
            """What the policy made as an array has one row, if the batch's size is unknown."""
            if size or tf.is_tensor(x):
                return tf.convert_to_tensor(x)
            return tf.tile(x, [tf.shape(example)[0], *[1] * (x.ndim - 1)])

        leaves, whole = (
            {key: given[name] for key, name in self.observations.items()},
            policy.spec.solo,
        )
        if whole.unpadded:
            leaves = {"": _padded(leaves[""], whole.observation.size)}
        leaves = {key: for_all(x) for key, x in leaves.items()}
        legal, everyone = None, np.ones((size or 1, players), bool)
        if self.mask:
            rows = tf.reshape(tf.cast(given[self.mask], tf.float32), [-1, self.options])
            legal = for_all(_padded(rows, whole.real_options.shape[1])) > 0
        if not size and isinstance(policy.preprocessor, TeamPreprocessor):
            everyone = for_batch(everyone)  # it takes the batch's size from these flags
            if legal is None and policy.preprocessor.options:
                legal = for_batch(whole.real_options[None])
        observations = self._observations(leaves, everyone, legal)

        def observe(previous: Tensors | None) -> Tensors:
            masked = policy.masked  # a mask of our own making must not count as the task's
            try:
                return dict(policy.observe(observations, previous))
            finally:
                policy.masked = masked

        inputs, memory = tf.nest.map_structure(
            for_batch, (observe(None), policy.initial_memory(size or 1))
        )
        if self.states:
            state = {key: given[name] for key, name in self.states.items()}
            if before := under("inputs", state):
                later = observe(inputs | before)
                inputs |= select(
                    given[START], *({n: x[n] for n in before} for x in (inputs, later))
                )
            kept = under("memory", state)
            memory |= select(given[START], {name: memory[name] for name in kept}, kept)
        with for_export(size or tf.shape(example)[0]):
            policy_output, extras = policy.exported(inputs, memory, self.searches)
            chosen = [(self.likeliest, policy_output)]
            if self.likeliest != self.actions:
                tick = tf.constant(0, tf.int64)
                chosen.append((self.actions, policy.act(inputs, memory, tick, "sample")))
        outputs = {
            names[key]: x[:, place]
            for names, output in chosen
            for key, x in output.actions[group.name].items()
        }
        outputs |= {n.rpartition("/")[2]: x[:, place] if "/" in n else x for n, x in extras.items()}
        if whole.unpadded and "probabilities" in outputs:
            outputs["probabilities"] = outputs["probabilities"][
                :, : whole.real_options[place].sum()
            ]
        outputs[INPUTS_OK] = self._inputs_ok(given)
        after = prefixed("inputs", inputs) | prefixed("memory", policy_output.memory)
        return outputs | {f"next_{name}": after[key] for key, name in self.states.items()}

    def describe(self) -> dict[str, Any]:
        """What the JSON file says of the tensors."""
        group, meanings = self.part.group, dict(_MEANINGS)
        spaces = (
            ("observation", self.observations, group.observation),
            ("likeliest action", self.likeliest, group.action),
            ("action", self.actions, group.action),
        )
        for what, names, space in spaces:
            for key, name in names.items():
                meanings[name] = f"the {what}{f' entry {key}' if key else ''}: {space.leaves[key]}"
        for name in self.states.values():
            meanings[name] = f"next_{name} of the call before; anything as an episode starts"
            meanings[f"next_{name}"] = f"pass it as {name} in the next call"
        facts = {
            kind: {
                name: {"shape": list(x.shape), "dtype": x.dtype.name, "meaning": meanings[name]}
                for name, x in tensors.items()
            }
            for kind, tensors in (("inputs", self.inputs), ("outputs", self.outputs))
        }
        for key, name in self.observations.items():
            facts["inputs"][name] |= {
                "bounds": _bounds(group.observation.leaves[key]),
                "accepted": dict(
                    zip(("low", "high"), map(_as_data, self._accepted(key)), strict=True)
                ),
                "training": {what: _as_data(x) for what, x in self.seen.get(key, {}).items()},
            }
        for key, name in self.actions.items():
            facts["outputs"][name]["bounds"] = _bounds(group.action.leaves[key])
        return facts


def _as_data(values: np.ndarray) -> Any:
    """For JSON: one number if all are equal, and null for one that is infinite."""
    cells = np.asarray(values, object)
    cells[~np.isfinite(values)] = None
    return cells.flat[0] if (cells == cells.flat[0]).all() else cells.tolist()


def _bounds(leaf: Space) -> dict[str, Any]:
    return {"low": _as_data(leaf.low), "high": _as_data(leaf.high)}

"""Checking an exported file against `predict`."""

import time
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.core.masks import MASK_KEY, option_counts
from tfddpg.core.spaces import Arrays, Space
from tfddpg.run.export.formats import Runtime
from tfddpg.run.export.graph import Graph
from tfddpg.run.export.names import START
from tfddpg.run.observation_reader import ObservationReader
from tfddpg.run.trained import TrainedAgent
from tfddpg.runtime.backend import tf

OBSERVATIONS, EPISODE = 1000, 5
#: In units of half an action's range, if that is above 1.
TOLERANCE = 1e-5
#: Two options whose scores are equal but for rounding may swap, and so may a resized pixel. Without
#: resizing, a Box's exceptions must stay within `_SLIGHT`.
MOST_EXCEPTIONS, _SLIGHT = 2, 1e-3
_REACH = 3.0
#: A file that takes any batch is checked on single observations, and then on these.
_LARGER_BATCHES = 2, 3, 47, 128


class Match(NamedTuple):
    """How an export compares."""

    observations: int
    largest_error: float  # among those within the tolerance
    exceptions: int
    microseconds: float  # the median call, which is of one observation if the file takes any number


def _sample(leaf: Space, size: int, rng: np.random.Generator, usual: Any) -> np.ndarray:
    """Values in the space. A wide range of floats is narrowed to what is `usual`, or near 0."""
    shape = size, *leaf.shape
    if not leaf.dtype.startswith("float"):
        low, high = (np.clip(bound, -(2**15), 2**15).astype(int) for bound in (leaf.low, leaf.high))
        return rng.integers(low, high, shape, endpoint=True).astype(leaf.dtype)
    middle, spread = (0.0, 1.0) if usual is None else (usual["mean"], usual["std"])
    reach = _REACH * spread
    low = np.maximum(leaf.low, np.minimum(middle - reach, leaf.high - 2 * reach))
    return rng.uniform(low, np.minimum(leaf.high, low + 2 * reach), shape).astype(np.float32)


def _reference(agent: TrainedAgent, graph: Graph) -> Callable[..., tuple[Any, Any]]:
    """`predict` for the part's first agent."""
    names, policy = graph.part.agents, graph.part.policy

    def predict(seen: Any, state: Any, masks: Any) -> tuple[Any, Any]:
        if not names:
            return agent.predict(seen, state, deterministic=True, action_masks=masks)
        by_agent = None if masks is None else {names[0]: masks}
        actions, state = agent.predict(
            {names[0]: seen}, state, deterministic=True, action_masks=by_agent
        )
        return actions[names[0]], state

    def network(seen: Any, state: Any, masks: Any) -> tuple[Any, Any]:
        inputs = policy.observe(ObservationReader(policy).read(seen, masks)[0], state)
        policy_output, _ = policy.exported(tf.nest.map_structure(tf.constant, inputs), {}, False)
        leaves = policy_output.actions[graph.part.group.name].items()
        return graph.part.group.action.join({n: np.asarray(x)[:, 0] for n, x in leaves}), inputs

    return network if graph.network_only else predict


def cases(agent: TrainedAgent, graph: Graph) -> Iterator[tuple[Arrays, Arrays]]:
    """The inputs of calls in turn, but for the state, and the actions that each should give.

    `predict` plays short episodes side by side, and the calls play them one batch after another.
    """
    group, rng, predict = graph.part.group, np.random.default_rng(0), _reference(agent, graph)
    size = -(-OBSERVATIONS // (EPISODE * graph.size)) * graph.size
    steps, state, usual = [], None, graph.seen
    for _ in range(EPISODE):
        leaves = {
            n: _sample(leaf, size, rng, usual.get(n))
            for n, leaf in group.observation.leaves.items()
        }
        given, masks = {graph.observations[key]: x for key, x in leaves.items()}, None
        if graph.mask:
            scores = [rng.random((size, count)) for count in option_counts(group.action)]
            masks = np.concatenate(
                [x >= np.minimum(x.max(1, keepdims=True), 0.3) for x in scores], 1
            )
            spec = graph.inputs[graph.mask]
            given[graph.mask] = masks.reshape(-1, *spec.shape[1:]).astype(spec.dtype.name)
            leaves |= {MASK_KEY: given[graph.mask]} if MASK_KEY in leaves else {}
        action, state = predict(group.observation.join(leaves), state, masks)
        parts = group.action.split(action, "action")
        steps.append((given, {graph.likeliest[key]: x for key, x in parts.items()}))
    larger = _LARGER_BATCHES if graph.any_size else ()
    batches = [graph.size] * ((size - sum(larger)) // graph.size) + list(larger)
    for start, end in pairwise(accumulate(batches, initial=0)):
        for number, step in enumerate(steps):
            given, expected = ({n: x[start:end] for n, x in own.items()} for own in step)
            yield (
                given | ({START: np.full(end - start, not number)} if graph.states else {}),
                expected,
            )


def compare(agent: TrainedAgent, graph: Graph, run: Runtime) -> Match:
    """Raise `RunError` unless the file acts as the agent does."""
    scales, smooth, resizes = {}, [], agent.config.resize or agent.config.max_image_side
    for key, leaf in graph.part.group.action.leaves.items():
        if leaf.dtype.startswith("float") and not resizes:
            smooth.append(graph.likeliest[key])
        half = leaf.high / 2 - leaf.low / 2
        scales[graph.likeliest[key]] = np.where(
            (half > 1) & (half < 1e30) & leaf.dtype.startswith("float"), half, 1
        )
    specs = {name: graph.inputs[name] for name in graph.states.values()}
    state: Arrays = {}
    rows, seconds, wild = [], [], False
    for given, expected in cases(agent, graph):
        size = len(next(iter(given.values())))
        if any(len(state.get(name, ())) != size for name in specs):
            state = {n: np.zeros((size, *x.shape[1:]), x.dtype.name) for n, x in specs.items()}
        began = time.perf_counter()
        got = run(given | state)
        seconds.append(time.perf_counter() - began)
        state = {name: got[f"next_{name}"] for name in state}
        gaps = {n: np.abs(got[n] - x.astype(np.float64)) / scales[n] for n, x in expected.items()}
        wild |= not all((gaps[name] <= _SLIGHT).all() for name in smooth)
        rows.append(np.max([x.reshape(size, -1).max(axis=1) for x in gaps.values()], axis=0))
    errors = np.concatenate(rows)
    close = errors <= TOLERANCE
    exceptions = int((~close).sum())
    if wild or exceptions > MOST_EXCEPTIONS * len(errors) / OBSERVATIONS:
        raise RunError(
            f"The export differs from predict on {exceptions} of {len(errors)} observations, by up "
            f"to {errors.max():.2g}, so it was not kept. Try another --format."
        )
    return Match(len(errors), float(errors[close].max()), exceptions, 1e6 * median(seconds))

"""The symmetries that a game declares, as rearrangements of its observation and of its moves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.masks import MASK_KEY
from tfddpg.core.positions import View
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.games.boards import board_of
from tfddpg.envs.source import inner_of

_BOARDS = "observation", ""


class Symmetry(NamedTuple):
    """One of them.

    Attributes:
        sources: For each leaf that changes, the flat place from which each of its values comes.
        moves: The image of each move.
    """

    sources: Arrays
    moves: np.ndarray

    def of(self, view: View) -> View:
        """The image of a view."""
        leaves = view.observation | {
            name: view.observation[name].ravel()[order].reshape(view.observation[name].shape)
            for name, order in self.sources.items()
        }
        return View(view.seat, leaves, view.legal[np.argsort(self.moves)])


def symmetries_of(env: EnvInstance) -> list[Symmetry]:
    """Those that its method `symmetries` gives, or that a known board has."""
    method = getattr(board_of(env) or inner_of(env) or env.unwrapped, "symmetries", list)
    given = method() if callable(method) else method
    if not isinstance(given, Sequence):
        raise InputError(
            f"symmetries() of {name_of(env)} should give a list of (function, moves) pairs, but "
            f"gave {brief(given)}."
        )
    return [_read(env, f"Symmetry {n} of {name_of(env)}", each) for n, each in enumerate(given)]


def _is_a_shuffle(values: np.ndarray, shape: tuple[int, ...]) -> bool:
    whole = values.shape == shape and values.dtype.kind in "iu"
    return whole and np.array_equal(np.sort(values, axis=None), np.arange(values.size))


def _read(env: EnvInstance, what: str, declared: Any) -> Symmetry:
    group = spec_of(env).solo
    leaves, count = group.observation.leaves, int(group.action.high - group.action.low) + 1
    if not (isinstance(declared, Sequence) and len(declared) == 2 and callable(declared[0])):
        raise InputError(f"{what} should be a pair (function, moves), but is {brief(declared)}.")
    board = next((name for name in _BOARDS if name in leaves), None)
    if board is None:
        raise InputError(
            f"{what} needs a board: the whole observation, or its entry `observation`. It has "
            f"{', '.join(leaves)}."
        )
    moves, leaf = np.ravel(declared[1]), leaves[board]
    if moves.dtype.kind not in "iu" or not _is_a_shuffle(moves - int(group.action.low), (count,)):
        raise InputError(
            f"{what} should list the image of each of the {count} moves, each once, but lists "
            f"{brief(declared[1])}."
        )
    sources = np.asarray(declared[0](np.arange(leaf.size).reshape(leaf.shape)))
    if not _is_a_shuffle(sources, leaf.shape):
        raise InputError(
            f"The function of {what.replace('S', 's', 1)} should only rearrange a board of shape "
            f"{leaf.shape}, as np.fliplr does, but it changes its shape or its values."
        )
    moves = moves - int(group.action.low)
    mask = {MASK_KEY: np.argsort(moves)} if MASK_KEY in leaves else {}
    return Symmetry({board: sources.ravel()} | mask, moves)

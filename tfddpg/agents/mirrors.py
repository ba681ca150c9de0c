"""Turning a batch of positions by a game's symmetries, in the graph."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.envs.games.symmetries import Symmetry
from tfddpg.nn.inputs import LEGAL, VECTOR, Preprocessor
from tfddpg.nn.weights import Tensors
from tfddpg.runtime.backend import tf


def input_sources(symmetry: Symmetry, preprocessor: Preprocessor) -> dict[str, np.ndarray]:
    """For each network input, the flat place from which each of its values comes."""
    found = {n: np.arange(np.prod(column.shape)) for n, column in preprocessor.columns.items()}
    found[LEGAL] = np.argsort(symmetry.moves)
    images = {leaf: key for key, leaf in preprocessor.image_leaves.items()}
    for leaf, order in symmetry.sources.items():
        if leaf not in images:
            places = preprocessor.places(leaf).reshape(preprocessor.stack, len(order), -1)
            found[VECTOR][places] = places[:, order]
        elif (layout := preprocessor.images[images[leaf]].places) is not None:
            frames = found[images[leaf]].reshape(preprocessor.stack, -1)
            frames[:] = frames[:, np.argsort(layout)[order[layout]]]
        else:
            raise InputError(
                "A board that is cropped, resized or turned grey no longer has the game's "
                "symmetries. Leave it as it is, or set symmetries=false."
            )
    return found


class Mirrors:
    """The symmetries, after one that changes nothing. `which` is [B]: each position's."""

    def __init__(self, symmetries: Sequence[Symmetry], preprocessor: Preprocessor) -> None:
        every = [Symmetry({}, np.arange(preprocessor.options)), *symmetries]
        sources = [input_sources(symmetry, preprocessor) for symmetry in every]
        self._sources = {
            name: np.array([x[name] for x in sources], np.int32) for name in sources[0]
        }
        self._moves = np.array([symmetry.moves for symmetry in every], np.int32)

    def draw(self, size: int, key: tf.Tensor) -> tf.Tensor:
        """`which`, at random."""
        return tf.random.stateless_uniform([size], key, 0, len(self._moves), tf.int32)

    def _turned(self, name: str, x: tf.Tensor, which: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(x, [-1, self._sources[name].shape[1]])
        order = tf.gather(self._sources[name], tf.tile(which, [rows.shape[0] // which.shape[0]]))
        return tf.reshape(tf.gather(rows, order, batch_dims=1), x.shape)

    def inputs(self, inputs: Tensors, which: tf.Tensor) -> Tensors:
        """The images of [K * B, ...] network inputs."""
        return {name: self._turned(name, x, which) for name, x in inputs.items()}

    def policy(self, policy: tf.Tensor, which: tf.Tensor) -> tf.Tensor:
        """The image of [..., B, A] numbers for each move."""
        return self._turned(LEGAL, policy, which)

    def moves(self, moves: tf.Tensor, which: tf.Tensor) -> tf.Tensor:
        """The images of [..., B] moves."""
        return tf.gather(self._moves.ravel(), which * self._moves.shape[1] + moves)

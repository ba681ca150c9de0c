"""State that stays on the device between compiled calls."""

from typing import Any

from tfddpg.runtime.backend import tf


class Resident:
    """Variables for arrays or tensors of one form, however those are nested."""

    def __init__(self, example: Any) -> None:
        self._form = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), example)
        self.variables = [  # int32 variables would stay off a GPU
            tf.Variable(tf.zeros(x.shape, tf.int64 if x.dtype == tf.int32 else x.dtype), False)
            for x in tf.nest.flatten(self._form)
        ]

    def read(self) -> Any:
        """Their tensors."""
        pairs = zip(self.variables, tf.nest.flatten(self._form), strict=True)
        return tf.nest.pack_sequence_as(self._form, [tf.cast(v.value(), x.dtype) for v, x in pairs])

    def arrays(self) -> Any:
        """The same on the host."""
        return tf.nest.map_structure(lambda x: x.numpy(), self.read())

    def write(self, values: Any) -> None:
        """The inverse of either."""
        for variable, value in zip(self.variables, tf.nest.flatten(values), strict=True):
            variable.assign(tf.cast(value, variable.dtype))

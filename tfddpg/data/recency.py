"""How a replay favours its newer rows, which a policy more like the present one collected."""

from typing import NamedTuple

import numpy as np

from tfddpg.ops.arrays import Array, ops_for


class Recency(NamedTuple):
    """The settings `sample_recency` and `n_step_recency`. By default no row is favoured."""

    sample: float = 1.0
    n_step: float | None = None

    def draw(self, uniform: Array, count: Array, held: Array) -> Array:
        """Row numbers among the newest `held` of `count`, from float64 draws in [0, 1)."""
        xp = ops_for(uniform)
        return count - 1 - xp.cast(xp.cast(held, "float64") * uniform**self.sample, "int64")

    def may_go_on(self, numbers: Array, count: Array, n_steps: int) -> Array:
        """[n_steps - 1, B] whether the window of each row may take its k-th further step.

        Those steps' actions are an older policy's, which biases the return. The older a row is, as
        a share of the `count` rows so far, the fewer of them it takes.
        """
        xp, further = ops_for(numbers), np.arange(1, n_steps)[:, None]
        oldest = self.n_step * xp.cast(count, "float32")
        return xp.cast((count - numbers) * further, "float32") <= oldest


IMPARTIAL = Recency()

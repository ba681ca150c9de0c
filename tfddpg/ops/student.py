"""Student's t interval for a mean."""

from functools import cache

import numpy as np


@cache
def t_quantile(chance: float, freedom: int) -> float:
    """With t = sqrt(freedom) tan(x), the density of x is proportional to cos(x)^(freedom - 1)."""
    edges = np.linspace(-np.pi / 2, np.pi / 2, 100_001)
    below = np.r_[0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))]
    return float(freedom**0.5 * np.tan(np.interp(chance * below[-1], below, edges)))


def interval_of_mean(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the 95% interval, over the first axis of at least two rows."""
    count, mean = len(values), values.mean(axis=0)
    reach = t_quantile(0.975, count - 1) * values.std(axis=0, ddof=1) / count**0.5
    return mean - reach, mean + reach

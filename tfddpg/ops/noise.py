"""Exploration noise."""

import numpy as np


def ornstein_uhlenbeck(
    state: np.ndarray, normal: np.ndarray, *, theta: float, sigma: float, mu: float = 0.0
) -> np.ndarray:
    """One unit of time of the process: `state + theta * (mu - state) + sigma * normal`."""
    moved: np.ndarray = state + theta * (mu - state) + sigma * normal
    return moved

"""Exploration noise, for arrays and tensors."""

import numpy as np

from tfddpg.core.seeding import Distribution, Draws, share
from tfddpg.ops.arrays import Array, ops_for


def ornstein_uhlenbeck(
    state: np.ndarray, normal: np.ndarray, *, theta: float, sigma: Array, mu: float = 0.0
) -> np.ndarray:
    """One unit of time of the process: `state + theta * (mu - state) + sigma * normal`."""
    moved: np.ndarray = state + theta * (mu - state) + sigma * normal
    return moved


class Noise:
    """One random vector per environment and step: from NumPy, or in the graph for a tensor tick."""

    def __init__(
        self, seed: int, stream: str, size: int, distribution: Distribution = "normal"
    ) -> None:
        self._seed, self._stream, self._size, self._distribution = seed, stream, size, distribution
        self._draws = Draws(seed, stream, size, distribution)

    def at(self, tick: Array, envs: int) -> Array:
        """[envs, size] numbers. Uniform ones lie in [-1, 1]."""
        if isinstance(tick, int):
            return self._draws.at(tick, envs)
        from tfddpg.ops.keys import Key  # the ported OUNoise needs no TensorFlow

        key = Key.of(self._seed, self._stream, share.rows(envs)).fold(tick)
        bounds = (-1.0, 1.0) if self._distribution == "uniform" else ()
        return getattr(key, self._distribution)([self._size], *bounds)


class StateDependentNoise:
    """gSDE (Raffin et al. 2021): the policy's last hidden layer times a random matrix.

    Each environment draws a matrix as a rollout begins, and again after every `sample_freq` steps
    of it if that is positive.
    """

    def __init__(
        self, seed: int, shape: tuple[int, int], rollout_length: int, sample_freq: int
    ) -> None:
        self._shape, self._length = shape, rollout_length
        self._held = min(sample_freq, rollout_length) if sample_freq > 0 else rollout_length
        self._normal = Noise(seed, "sde", shape[0] * shape[1])

    def __call__(self, latent: Array, log_std: Array, tick: Array) -> Array:
        """[B, A] noise from [B, H] features and the matrix's [H, A] log standard deviations."""
        xp, per_rollout = ops_for(latent), -(-self._length // self._held)
        number = tick // self._length * per_rollout + tick % self._length // self._held
        normal = xp.reshape(self._normal.at(number, latent.shape[0]), (-1, *self._shape))
        return xp.sum(latent[:, :, None] * (xp.exp(log_std) * normal), 1)

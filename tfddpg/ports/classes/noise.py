"""`OUNoise`."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.seeding import Draws
from tfddpg.ops.noise import ornstein_uhlenbeck
from tfddpg.ports.classes.draws import drawing, seed_or_global


class OUNoise:
    """Ornstein-Uhlenbeck noise. With `theta=1` each value is independent: Gaussian noise.

    Without a `seed` it takes one from NumPy's global generator, so `np.random.seed` repeats it.

    Attributes:
        state: [A] the last value.
        draws: How many values have been drawn. With the seed, it decides the next.
    """

    def __init__(
        self,
        action_dimension: int,
        mu: float = 0,
        theta: float = 0.15,
        sigma: float | Sequence[float] = 0.2,
        *,
        seed: int | None = None,
    ) -> None:
        fits = np.shape(sigma) in ((), (action_dimension,))
        sized = fits and all(0 <= each < np.inf for each in np.ravel(sigma))
        if action_dimension < 1 or not 0 <= theta <= 1 or not sized:
            raise InputError(
                "OUNoise needs action_dimension of 1 or more, theta from 0 to 1 and sigma of 0 or "
                f"more, or one for each dimension, but got {action_dimension}, {theta} and {sigma}."
            )
        self.action_dimension, self.mu, self.theta, self.sigma = action_dimension, mu, theta, sigma
        self._normal = Draws(seed_or_global(seed), "noise", action_dimension)
        self.draws = 0
        self.reset()

    def reset(self) -> None:
        """Return to `mu`."""
        self.state: np.ndarray = np.full(self.action_dimension, self.mu, np.float64)

    def noise(self) -> np.ndarray:
        """The next [A] value."""
        with drawing:
            normal = self._normal.at(self.draws, 1)[0]
            self.draws += 1
            self.state = ornstein_uhlenbeck(
                self.state, normal, theta=self.theta, sigma=np.asarray(self.sigma), mu=self.mu
            )
            return self.state.copy()

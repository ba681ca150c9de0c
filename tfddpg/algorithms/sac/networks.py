"""SAC's actor, and the set of its networks."""

from typing import NamedTuple

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import Group
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.weights import Param, constant
from tfddpg.ops.actions import BoxActions, Choices
from tfddpg.ops.arrays import Array
from tfddpg.parts import LOG_STD_RANGE, Network, Preprocessor, QFunction, ops_for

#: With gSDE the mean is held within this before tanh, as in Stable-Baselines3.
SDE_MEAN_BOUND = 2.0


class Actor(Network):
    """The head gives the Boxes' means and log standard deviations, and then the choices' logits.

    With gSDE it gives no deviations.

    Attributes:
        action_size: How many numbers the Boxes hold.
    """

    def __init__(self, group: Group, config: SACConfig, critics_encoder: Encoder | None) -> None:
        self.choices, self.use_sde = Choices(group.action), config.use_sde
        self.action_size = size = BoxActions(group.action).size

        def noise_matrix(latent: int) -> dict[str, Param]:
            return {"log_std": Param((latent, size), constant(config.log_std_init))}

        super().__init__(
            "actor",
            Preprocessor.of(group, config),
            config,
            (size if config.use_sde else 2 * size) + self.choices.size,
            encoder=critics_encoder if config.shares_encoder else None,
            shares_encoder=config.shares_encoder,
            extra=noise_matrix if config.use_sde else None,
        )

    def gaussian(self, results: Arrays) -> tuple[Array, Array]:
        """The mean before tanh, and the log standard deviation: with gSDE, the matrix's."""
        output, size = results["output"], self.action_size
        xp = ops_for(output)
        if self.use_sde:
            return xp.clip(output[:, :size], -SDE_MEAN_BOUND, SDE_MEAN_BOUND), results["log_std"]
        return output[:, :size], xp.clip(output[:, size : 2 * size], *LOG_STD_RANGE)

    def logits(self, results: Arrays) -> Array:
        """Those of all choices, side by side."""
        return results["output"][:, results["output"].shape[1] - self.choices.size :]


class Networks(NamedTuple):
    """The actor has no target."""

    actor: Actor
    critic: QFunction
    target_critic: QFunction

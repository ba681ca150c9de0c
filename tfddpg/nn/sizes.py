"""The memory that an agent's networks take, counted as their layers are declared."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tfddpg.core.errors import InputError
from tfddpg.core.machine import device_budget, gigabytes


class Sizes:
    """A weight takes 16 bytes with its gradient and Adam's moments, and a target's copy 4.

    An activation takes 8 bytes in an update: itself and its gradient.
    """

    def __init__(self) -> None:
        self._weight_bytes = 0
        self._activations: dict[str, int] = {}

    def add_weights(self, name: str, count: int, remedy: str = "", *, trained: bool = True) -> None:
        """Refuse these, before they are made, if there is no room for them beside the others."""
        self._weight_bytes += count * (16 if trained and name not in self._activations else 4)
        self._activations.setdefault(name, 0)
        if self._weight_bytes > device_budget():
            raise InputError(
                f"With the {count:,} of {name}, the weights need at least "
                f"{gigabytes(self._weight_bytes)}, but there is memory for "
                f"{gigabytes(device_budget())}. In a new run, lower {remedy}net_arch, "
                "features_dim, or the size of the observations and actions."
            )

    def set_activations(self, name: str, count: int) -> None:
        """Note how many values some layers give for each step."""
        self._activations[name] = count

    def require_update_fits(self, steps: int) -> None:
        """Refuse an update on so many steps, if there is no room for it."""
        each = 8 * sum(self._activations.values())
        if (needed := self._weight_bytes + steps * each) > device_budget():
            raise InputError(
                f"An update on {steps:,} steps needs at least {gigabytes(needed)}, but there is "
                f"memory for {gigabytes(device_budget())}. Lower batch_size well below "
                f"{int(device_budget() - self._weight_bytes) // each + 1:,}, or in a new run use "
                "smaller networks or images."
            )


_current: ContextVar[Sizes | None] = ContextVar("sizes", default=None)


def sizes() -> Sizes:
    """Those of the agent that is being built. Outside `measuring`, each layer counts alone."""
    return _current.get() or Sizes()


@contextmanager
def measuring() -> Iterator[Sizes]:
    """Count all that is declared inside together."""
    token = _current.set(measured := sizes())
    try:
        yield measured
    finally:
        _current.reset(token)

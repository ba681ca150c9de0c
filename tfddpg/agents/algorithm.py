"""What an algorithm is to the rest of the library."""

from typing import TYPE_CHECKING, Any

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.interfaces import Agent, Policy
from tfddpg.core.spec import EnvSpec


class BaseAlgorithm:
    """A subclass has `make_policy(spec, config)` and `make_agent(spec, config)`.

    The first gives an untrained policy, without anything that only learning needs, and the second
    an untrained agent.

    Attributes:
        name: Lower-case letters and digits. Runs are stored under it.
        config: The class of its settings, which also declares what it can do.
    """

    name: str
    config: type[AlgorithmConfig]

    if TYPE_CHECKING:  # at run time they are absent, so that a subclass without them is refused

        def make_policy(self, spec: EnvSpec, config: Any) -> Policy: ...

        def make_agent(self, spec: EnvSpec, config: Any) -> Agent: ...

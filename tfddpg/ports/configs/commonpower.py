"""CommonPower's own config objects, as the ported classes of the same names."""

from typing import Any

from tfddpg.core.errors import InputError, listed, notice
from tfddpg.ports.configs.base import PortedConfig
from tfddpg.ports.configs.mappo import MAPPOBaseConfig
from tfddpg.ports.configs.sb3 import SB3AlgorithmBaseConfig, SB3PPOConfig, SB3SACConfig

_PORTED: dict[str, type[PortedConfig]] = {
    kind.__name__: kind
    for kind in (MAPPOBaseConfig, SB3PPOConfig, SB3SACConfig, SB3AlgorithmBaseConfig)
}
_META = "SB3MetaConfig"


def from_commonpower(config: Any) -> list[Any]:
    """The layers of settings that it stands for. A subclass's own defaults count as set."""
    known = [kind.__name__ for kind in type(config).__mro__ if kind.__name__ in {*_PORTED, _META}]
    if not known:
        raise InputError(
            f"Of CommonPower's objects, config can be {listed([*_PORTED, _META])}, but is a "
            f"{type(config).__name__}."
        )
    if known[0] == _META:
        if config.penalty_factor:
            notice(f"{_META}'s penalty_factor has no effect. Give the safety layer a penalty.")
        run = {"steps": config.total_steps, "seed": config.seed}
        return [*from_commonpower(config.algorithm_config), run]
    ours = _PORTED[known[0]]
    usual = {name: field.default for name, field in ours.model_fields.items()}
    given = config.model_fields_set
    return [ours(**{n: x for n, x in config if n in given or x != usual.get(n, ...)})]

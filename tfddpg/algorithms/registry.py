"""The algorithms by name. Looking one up imports only its config, and so no TensorFlow."""

from importlib import import_module
from types import ModuleType

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.interfaces import Agent, Policy
from tfddpg.core.spec import EnvSpec

#: Each name is a folder here, unless `_ELSEWHERE` has it. Its `config.py` has the class named,
#: and its `agent.py` has `make_policy(spec, config)` and `make_agent(spec, config)`.
ALGORITHMS = {
    "ddpg": "DDPGConfig",
    "td3": "TD3Config",
    "sac": "SACConfig",
    "ppo": "PPOConfig",
    "maddpg": "MADDPGConfig",
    "mappo": "MAPPOConfig",
    "muzero": "MuZeroConfig",
    "selfplay": "SelfPlayConfig",
}
_ELSEWHERE = {"selfplay": "tfddpg.league"}


def _module(name: str, part: str) -> ModuleType:
    return import_module(f"{_ELSEWHERE.get(name, f'tfddpg.algorithms.{name}')}.{part}")


def config_class(name: str) -> type[AlgorithmConfig]:
    """The settings of an algorithm."""
    if name not in ALGORITHMS:
        raise InputError(
            f"Unknown algorithm {brief(name)}.{suggestion(str(name), ALGORITHMS)} "
            f"The algorithms are: {', '.join(ALGORITHMS)}."
        )
    found: type[AlgorithmConfig] = getattr(_module(name, "config"), ALGORITHMS[name])
    return found


def make_policy(name: str, spec: EnvSpec, config: AlgorithmConfig) -> Policy:
    """An untrained policy, without anything that only learning needs."""
    config_class(name)
    policy: Policy = _module(name, "agent").make_policy(spec, config)
    return policy


def make_agent(name: str, spec: EnvSpec, config: AlgorithmConfig) -> Agent:
    """An untrained agent."""
    config_class(name)
    agent: Agent = _module(name, "agent").make_agent(spec, config)
    return agent

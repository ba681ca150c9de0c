"""The algorithms by name. Looking up a built-in one imports only its config, and no TensorFlow.

Only `resolve` imports a user's code, and it is given only what the user has typed or passed. A name
in a stored run finds an algorithm that is built in or has been registered, or else none.
"""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeVar

from tfddpg.core.arguments import encode
from tfddpg.core.config import ROLES, AlgorithmConfig, NetworkSettings
from tfddpg.core.errors import InputError, brief, require_members, suggestion
from tfddpg.core.interfaces import Agent, Policy
from tfddpg.core.settings import merge
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.sizes import measuring

ENTRY_POINTS = "tfddpg.algorithms"
A = TypeVar("A")
_POLICY = "spec observe initial_memory act state restore has_memory masked mixes"
_AGENT = "policy rollout_length runs_in_graph learn metrics parts chunks graph estimates"


class _BuiltIn(NamedTuple):
    """A package with `config.py`, and with `make_policy` and `make_agent` in its `agent.py`.

    Attributes:
        reader: A function that merges settings, for those that may come in another spelling.
    """

    package: str
    config_name: str
    reader: str | None = None

    @property
    def config(self) -> Any:
        return getattr(import_module(f"tfddpg.{self.package}.config"), self.config_name)

    def make_policy(self, spec: EnvSpec, config: AlgorithmConfig) -> Any:
        return import_module(f"tfddpg.{self.package}.agent").make_policy(spec, config)

    def make_agent(self, spec: EnvSpec, config: AlgorithmConfig) -> Any:
        return import_module(f"tfddpg.{self.package}.agent").make_agent(spec, config)

    def merge_settings(self, layers: Sequence[Mapping[str, Any]]) -> Any:
        return resolve_name(self.reader)(layers) if self.reader else merge(*layers)


ALGORITHMS = {
    "ddpg": _BuiltIn("algorithms.ddpg", "DDPGConfig"),
    "td3": _BuiltIn("algorithms.td3", "TD3Config"),
    "sac": _BuiltIn("algorithms.sac", "SACConfig"),
    "tqc": _BuiltIn("algorithms.tqc", "TQCConfig"),
    "ppo": _BuiltIn("algorithms.ppo", "PPOConfig"),
    "a2c": _BuiltIn("algorithms.a2c", "A2CConfig"),
    "dqn": _BuiltIn("algorithms.dqn", "DQNConfig"),
    "qrdqn": _BuiltIn("algorithms.dqn", "QRDQNConfig"),
    "bc": _BuiltIn("algorithms.bc", "BCConfig"),
    "td3bc": _BuiltIn("algorithms.td3bc", "TD3BCConfig"),
    "maddpg": _BuiltIn("algorithms.maddpg", "MADDPGConfig"),
    "mappo": _BuiltIn("algorithms.mappo", "MAPPOConfig", "tfddpg.ports.configs.mappo:read"),
    "qmix": _BuiltIn("algorithms.qmix", "QMIXConfig"),
    "vdn": _BuiltIn("algorithms.qmix", "VDNConfig"),
    "muzero": _BuiltIn("algorithms.muzero", "MuZeroConfig"),
    "alphazero": _BuiltIn("algorithms.alphazero", "AlphaZeroConfig"),
    "selfplay": _BuiltIn("league", "SelfPlayConfig"),
}
_known: dict[str, Any] = dict(ALGORITHMS)
#: What another process can `resolve` to get each of the user's.
_sources: dict[str, Any] = {}


def register(algorithm: A) -> A:
    """Make a `BaseAlgorithm`, or an object of one, known to this process under its `name`.

    It returns its argument, so it may decorate a class. A later one of the same name replaces it.
    """
    require_members(algorithm, ["name", "config", "make_policy", "make_agent"], "The algorithm")
    own: Any = algorithm() if isinstance(algorithm, type) else algorithm
    if not re.fullmatch("[a-z][a-z0-9]*", str(own.name)) or own.name in ALGORITHMS:
        raise InputError(
            "An algorithm's name should be lower-case letters and digits, and none of "
            f"{', '.join(ALGORITHMS)}, but is {brief(own.name)}."
        )
    if not (isinstance(own.config, type) and issubclass(own.config, AlgorithmConfig)):
        raise InputError(
            f"The config of {own.name} should be a subclass of tfddpg.parts.AlgorithmConfig, such "
            f"as of OnPolicyConfig or OffPolicyConfig, but is {brief(own.config)}."
        )
    require_members(own.config, ["title", "default_env"], "The config")
    _known[own.name], _sources[own.name] = own, algorithm
    return algorithm


def resolve(given: Any) -> str:
    """The name of what a user gave: a name, an entry point's, `file.py:Class`, or a class."""
    if isinstance(given, str) and given in _known:
        return given
    algorithm = _load(given) if isinstance(given, str) else given
    name: str = register(algorithm).name
    if isinstance(given, str):
        _sources[name] = given
    return name


def _load(text: str) -> Any:
    from importlib.metadata import entry_points

    from tfddpg.envs.references import load_callable

    if ":" in text:
        return load_callable(text)
    installed = {point.name: point for point in entry_points(group=ENTRY_POINTS)}
    if text not in installed:
        names = list(dict.fromkeys([*_known, *installed]))
        raise InputError(
            f"Unknown algorithm {brief(text)}.{suggestion(text, names)} The algorithms are: "
            f"{', '.join(names)}. Name one of your own as FILE.py:CLASS."
        )
    return installed[text].load()


def portable(name: str) -> Any:
    """What another process can `resolve` to get the same algorithm."""
    return _sources.get(name, name)


def is_known(name: str) -> bool:
    """Whether an algorithm is built in or has been registered."""
    return name in _known


def _find(name: str) -> Any:
    if name not in _known:
        raise InputError(
            f"This run's algorithm ({name}) is your own code, which tfddpg runs only when you name "
            "it. Pass it again: --algorithm FILE.py:CLASS, or in Python algorithm=... or "
            "tfddpg.register(...)."
        )
    return _known[name]


def config_class(name: str) -> type[AlgorithmConfig]:
    """The settings of a known algorithm."""
    kind: type[AlgorithmConfig] = _find(name).config
    return kind


def algorithms_of(name: str, stored: Mapping[str, Any]) -> list[str]:
    """A run's algorithm, and the `learner` of one whose policy has members."""
    has_learner = is_known(name) and config_class(name).has_members and "learner" in stored
    return [name, str(stored["learner"])] if has_learner else [name]


def stored_settings(name: str, stored: Mapping[str, Any]) -> tuple[AlgorithmConfig, dict[str, Any]]:
    """A stored run's config, and all its settings as data.

    Both are for showing, so `env_kwargs` stay as JSON. Without the algorithm's code, the config
    has only the settings that every algorithm has.
    """
    if all(map(is_known, algorithms_of(name, stored))):
        config = config_class(name).layered(stored)
        values = config.to_json()
    else:
        common = {key: x for key, x in stored.items() if key in AlgorithmConfig.model_fields}
        config, values = AlgorithmConfig.layered(common), dict(stored)
    return config.model_copy(update={"env_kwargs": encode(config.env_kwargs)}), values


def merge_settings(name: str, layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The user's settings from several sources, of which later ones win."""
    own = getattr(_find(name), "merge_settings", None)
    return dict(own(layers)) if own else merge(*layers)


def load_default_models(config: NetworkSettings) -> None:
    """Load each model that is the default of a config class. The class names it, and no file."""
    for role in ROLES:
        field = type(config).model_fields.get(role)
        if not (field and field.default) or role in config.models:
            continue
        if PurePath(str(getattr(config, role))).name == PurePath(field.default).name:
            from tfddpg.envs.references import load_callable

            config.models[role] = load_callable(field.default)


def make_policy(name: str, spec: EnvSpec, config: AlgorithmConfig) -> Policy:
    """An untrained policy, without anything that only learning needs."""
    load_default_models(config)
    policy: Policy = _find(name).make_policy(spec, config)
    require_members(policy, _POLICY.split(), "The policy")
    return policy


def make_agent(name: str, spec: EnvSpec, config: AlgorithmConfig) -> Agent:
    """An untrained agent."""
    load_default_models(config)
    with measuring() as sizes:
        agent: Agent = _find(name).make_agent(spec, config)
    sizes.require_update_fits(config.steps_per_update)
    require_members(agent, _AGENT.split(), "The agent")
    require_members(agent.policy, _POLICY.split(), "The policy")
    if agent.runs_in_graph:
        require_members(agent, ["learn_in_graph", "read_report"], "The agent")
    return agent

"""Well-known packages whose ids exist only once they are imported.

The table is fixed, so an id that a stored run holds can import one of these and nothing else.
"""

import importlib
import importlib.util
import re
from typing import NamedTuple

import gymnasium as gym

from tfddpg.core.errors import InputError
from tfddpg.envs.references import missing_package


class Provider(NamedTuple):
    """A pattern for its ids, its module, and what pip installs if tfddpg has no extra for it."""

    ids: str
    module: str
    package: str | None = None


_NAME, _VERSION = r"[\w.-]+", r"(-v\d+)?"
_ROADS = "exit|highway|intersection|lane-keeping|merge|parking|racetrack|random-road|roundabout"
_ARCADE = "BeamRider|Breakout|Enduro|Freeway|MsPacman|Pong|Qbert|Seaquest|SpaceInvaders"
PROVIDERS = (
    Provider(rf"ALE/{_NAME}|\w+NoFrameskip{_VERSION}|({_ARCADE})-v[04]", "ale_py"),
    Provider(rf"(MiniGrid|BabyAI)-{_NAME}", "minigrid"),
    Provider(rf"mpe/{_NAME}", "mpe2"),
    Provider(
        r"(Fetch(Reach|Push|Slide|PickAndPlace)|Hand(Reach|Manipulate)|AdroitHand|(Ant|Point)Maze"
        rf"|FrankaKitchen)\w*{_VERSION}",
        "gymnasium_robotics",
        "gymnasium-robotics",
    ),
    Provider(rf"({_ROADS}|two-way|u-turn)(-[\w-]+)?-v\d+", "highway_env", "highway-env"),
    Provider(rf"Foraging-{_NAME}", "lbforaging", "lbforaging"),
    Provider(rf"rware-{_NAME}", "rware", "rware"),
    Provider(rf"MiniWorld-{_NAME}", "miniworld", "miniworld"),
    Provider(
        rf"Panda(Reach|Slide|Push|PickAndPlace|Stack|Flip)\w*{_VERSION}", "panda_gym", "panda-gym"
    ),
    Provider(rf"dm_control/{_NAME}", "dm_control"),
)


def provider_of(env_id: str) -> Provider | None:
    """The package that ids of this form belong to."""
    return next((each for each in PROVIDERS if re.fullmatch(each.ids, env_id, re.I)), None)


def is_atari(env_id: str) -> bool:
    """Whether an id is an Atari game's, by who has registered it or else by its form."""
    if env_id in gym.registry:
        return str(gym.registry[env_id].entry_point).startswith("ale_py.")
    provider = provider_of(env_id)
    return provider is not None and provider.module == "ale_py"


def _modules(provider: Provider) -> list[str]:
    """Shimmy registers the tasks of the DeepMind Control Suite, if that is installed too."""
    return [provider.module, "shimmy"] if provider.module == "dm_control" else [provider.module]


def _is_installed(provider: Provider) -> bool:
    return all(map(importlib.util.find_spec, _modules(provider)))


def import_provider(env_id: str) -> None:
    """Have the package of this id register its environments, if it is installed."""
    if (provider := provider_of(env_id)) and _is_installed(provider):
        try:
            importlib.import_module(_modules(provider)[-1])
        except ImportError as error:
            raise InputError(
                f"{env_id} needs {provider.module}, which is installed but cannot be imported: "
                f"{error}. Install it again, with what it requires."
            ) from None


def require_provider(env_id: str) -> None:
    """Raise `InputError` with the command that installs this id's package, if it is missing."""
    if (provider := provider_of(env_id)) and not _is_installed(provider):
        if provider.package is None:
            raise InputError(missing_package(env_id, ImportError(provider.module)))
        raise InputError(f"{env_id} needs another package. Run: pip install {provider.package}")

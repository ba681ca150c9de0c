import sys
from pathlib import Path

import gymnasium as gym
import pytest

from tfddpg import InputError
from tfddpg.envs import providers
from tfddpg.envs.references import load_callable


@pytest.fixture(autouse=True)
def _own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("plant", "miniworld")]:
        del sys.modules[name]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize("top", ["plant", "my plant [2]", "json"])
@pytest.mark.parametrize("with_init", [True, False])
def test_a_file_may_import_its_relatives_whatever_its_folder_is_called(top, with_init):
    code = "from ..physics import G\ndef make():\n    from . import size\n    return G * size.M"
    write({f"{top}/physics.py": "G = 9", f"{top}/envs/size.py": "M = 2", f"{top}/envs/e.py": code})
    write({f"{top}/__init__.py": "", f"{top}/envs/__init__.py": ""} if with_init else {})
    assert load_callable(f"{top}/envs/e.py:make")() == 18


def test_two_packages_of_one_name_stay_apart_and_absolute_imports_share_modules():
    code = "from . import physics\nimport plant.physics as same\n"
    code += "make = lambda: (physics.G, same is physics)"
    for home, gravity in {"earth": 10, "mars": 4}.items():
        files = {"__init__": "", "physics": f"G = {gravity}", "env": code}
        write({f"{home}/plant/{name}.py": text for name, text in files.items()})
    assert load_callable("earth/plant/env.py:make")() == (10, True)
    assert load_callable("mars/plant/env.py:make")()[0] == 4


def test_a_file_without_relative_imports_does_not_run_its_package():
    write({"plant/__init__.py": "1 / 0", "plant/env.py": "make = lambda: 1"})
    assert load_callable("plant/env.py:make")() == 1


def test_a_missing_relative_and_a_mistyped_home_are_named():
    write({"plant/env.py": "from .physic import G"})
    with pytest.raises(InputError, match="physic"):
        load_callable("plant/env.py:make")
    with pytest.raises(InputError, match="no user's home folder"):
        load_callable("~plant/env.py:make")


@pytest.mark.parametrize(
    ("env_id", "advice"),
    [
        ("ALE/Pong-v5", '".[atari]"'),
        ("BreakoutNoFrameskip-v4", '".[atari]"'),
        ("MiniGrid-Empty-5x5-v0", '".[minigrid]"'),
        ("FetchReach-v4", "gymnasium-robotics"),
        ("PointMaze_UMaze-v3", "gymnasium-robotics"),
        ("highway-fast-v0", "highway-env"),
        ("parking-v0", "highway-env"),
        ("dm_control/cheetah-run-v0", '".[dm-control]"'),
    ],
)
def test_an_id_names_what_it_needs(env_id, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, providers.provider_of(env_id).module, None)
    providers.import_provider(env_id)
    with pytest.raises(InputError) as refusal:
        providers.require_provider(env_id)
    assert str(refusal.value).endswith(f"pip install {advice}")


def test_an_installed_package_registers_its_ids_and_no_other_name_is_imported():
    providers.import_provider("MiniGrid-Empty-5x5-v0")
    assert gym.make("MiniGrid-Empty-5x5-v0").action_space.n == 7
    for text in ("CartPole-v1", "this/Env-v0", "this:ALE/Pong-v5", "MiniGrid-x.py:make"):
        assert providers.provider_of(text) is None

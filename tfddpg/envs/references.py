"""Code that the user names in text, as module:name or file.py:name."""

import hashlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from tfddpg.core.errors import InputError, brief, suggestion

_EXTRAS = {
    "box2d": "box2d",
    "mujoco": "mujoco",
    "ale_py": "atari",
    "pygame": "render",
    "mpe2": "mpe",
    "imageio": "video",
    "onnx": "export",
    "litert": "export",
    "matplotlib": "plots",
    "optuna": "tune",
    "'ray'": "ray",
}


def load_home(home: str, forms: str) -> ModuleType:
    """The module or file before the colon. `forms` tells the user what is accepted."""
    if home.endswith(".py"):
        return _load_file(Path(home))
    if not all(part.isidentifier() for part in home.split(".")):
        raise InputError(f"Expected {forms}, but {brief(home)} is no module name or .py file.")
    return _load_module(home)


def load_callable(text: str) -> Any:
    """The function or class that the text names."""
    (home, _, name), forms = text.rpartition(":"), "module:function or file.py:function"
    if not home:
        raise InputError(f"Expected {forms}, but got {brief(text)}.")
    known = {key: value for key, value in vars(load_home(home, forms)).items() if callable(value)}
    if name not in known:
        raise InputError(f"{home} has no callable {brief(name)}.{suggestion(name, known)}")
    return known[name]


def missing_package(name: str, error: BaseException) -> str:
    """What to say when an import fails."""
    said = str(error).lower()
    extra = next((extra for package, extra in _EXTRAS.items() if package in said), None)
    if extra is None:
        return f"{name} needs a package that is not installed: {error}"
    return f'{name} needs the {extra} extra. In the tfddpg checkout, run: pip install ".[{extra}]"'


def require_installed(what: str, *packages: str) -> None:
    """Raise `InputError` with the command that installs the extra, if one is missing."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise InputError(missing_package(what, ImportError(repr(package))))


def _load_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # a console script, unlike `python -m`, leaves it out
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(missing_package(name, error)) from None


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give its path from the working directory.")
    path = path.resolve()
    name = f"_tfddpg_env_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        if str(path.parent) not in sys.path:  # so that it can import its neighbours
            sys.path.append(str(path.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException as error:
            del sys.modules[name]
            if isinstance(error, ModuleNotFoundError):
                raise InputError(missing_package(path.name, error)) from None
            raise
    return sys.modules[name]

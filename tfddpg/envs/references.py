"""Code that the user names in text, as module:name or file.py:name."""

import ast
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.paths import shown, starting_directory, user_path

_EXTRAS = {
    "box2d": "box2d",
    "dm_control": "dm-control",
    "mujoco": "mujoco",
    "ale_py": "atari",
    "pygame": "render",
    "mpe2": "mpe",
    "minigrid": "minigrid",
    "imageio": "video",
    "minari": "datasets",
    "h5py": "datasets",
    "'pil'": "datasets",
    "onnx": "export",
    "litert": "export",
    "'jax'": "jax",
    "'pgx'": "jax",
    "jumanji": "jumanji",
    "matplotlib": "plots",
    "optuna": "tune",
    "pyspiel": "openspiel",
    "'ray'": "ray",
}


def load_home(home: str, forms: str) -> ModuleType:
    """The module or file before the colon. `forms` tells the user what is accepted."""
    if home.endswith(".py"):
        return _load_file(user_path(home))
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


def _search_too(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _load_module(name: str) -> ModuleType:
    _search_too(starting_directory())  # a console script, unlike `python -m`, leaves it out
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(missing_package(name, error)) from None


def _load_file(path: Path) -> ModuleType:
    if not os.path.isfile(path):
        raise InputError(
            f"There is no file {shown(path)}. Give its path from the working directory."
        )
    path = path.resolve()
    code = path.read_bytes()
    name = f"_tfddpg_env_{_digest(bytes(path) + code)}"
    try:
        if levels := _relative_levels(code, path):
            name = f"{_package_of(path, levels)}.{name}"
        if name not in sys.modules:
            _search_too(path.parent)  # so that it can import its neighbours
            _run(importlib.util.spec_from_file_location(name, path))
    except ModuleNotFoundError as error:
        raise InputError(missing_package(path.name, error)) from None
    return sys.modules[name]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _run(spec: importlib.machinery.ModuleSpec | None) -> None:
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise


def _relative_levels(code: bytes, path: Path) -> int:
    """The most dots that any of a file's imports begins with."""
    nodes = ast.walk(ast.parse(code, path))
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _package_of(path: Path, levels: int) -> str:
    """The package that a file's relative imports start from.

    It has its usual name, so that absolute imports give the same modules, unless that name is no
    identifier or means another package.
    """
    depth = min(levels, len(path.parents) - 1)
    while depth < len(path.parents) - 1 and (path.parents[depth] / "__init__.py").is_file():
        depth += 1
    top = path.parents[depth - 1]
    _search_too(top.parent)
    found = importlib.util.find_spec(top.name) if top.name.isidentifier() else None
    places = (found and found.submodule_search_locations) or []
    name = top.name
    if [Path(place).resolve() for place in places] != [top]:
        name = f"_tfddpg_package_{_digest(bytes(top))}"
        if name not in sys.modules:
            _add_package(name, top)
    return ".".join([name, *path.parent.relative_to(top).parts])


def _add_package(name: str, folder: Path) -> None:
    if (folder / "__init__.py").is_file():
        _run(importlib.util.spec_from_file_location(name, folder / "__init__.py"))
    else:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]


def as_callable(given: Any) -> Any:
    """The user's function, which is given itself or by its name."""
    return given if callable(given) else load_callable(given)

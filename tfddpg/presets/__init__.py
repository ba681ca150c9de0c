"""Presets, as data: a YAML file for each algorithm, and for each base that several share.

A file's keys are attributes of its config class, such as `image_preset`, so subclasses inherit
them. Each holds a block of settings, and `presets` holds a block for each task. Beside settings, a
block may have these keys:

    extends  With true, it adds to the block that the class inherits, and does not replace it. A
             task's block then adds to those that the task would get without one.
    only     The conditions under which the block applies at all.
    when     Further settings, each set of them under its conditions. With null, none is inherited.

Conditions are words with spaces between, and all must hold. `run/conditions.py` lists them.
"""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any, TypeVar

import yaml

Block = Mapping[str, Any]
Config = TypeVar("Config", bound=type)
_NO_SETTINGS = "extends", "only", "when"


def with_presets(name: str) -> Callable[[Config], Config]:
    """Give a config class the blocks of `NAME.yaml`. Keys that begin with a dot hold anchors."""

    def decorate(kind: Config) -> Config:
        text = files(__name__).joinpath(f"{name}.yaml").read_bytes()
        for key, block in yaml.load(text, yaml.CSafeLoader).items():
            if key.startswith("."):
                continue
            if block and block.pop("extends", False):
                block = _extended(getattr(kind, key), block)
            setattr(kind, key, block)
        return kind

    return decorate


def _extended(inherited: Block, block: Block) -> Block:
    own = block.get("when", {})
    variants = {} if own is None else dict(inherited.get("when", {}))
    for conditions, further in (own or {}).items():
        variants[conditions] = variants.get(conditions, {}) | further
    settings = {name: x for name, x in {**inherited, **block}.items() if name != "when"}
    return settings | ({"when": variants} if variants else {})


def settings_of(block: Block, holds: Callable[[str], bool]) -> dict[str, Any]:
    """A block's settings, given which conditions hold. None of them, if it does not apply."""
    if not all(map(holds, block.get("only", "").split())):
        return {}
    settings = {name: value for name, value in block.items() if name not in _NO_SETTINGS}
    for conditions, further in block.get("when", {}).items():
        if all(map(holds, conditions.split())):
            settings |= further
    return settings

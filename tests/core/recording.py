"""An environment and a wrapper that write down the arguments that they are made with."""

import os
from pathlib import Path

import gymnasium as gym

from tests.probes import Walk


def _write(folder, what, arguments):
    with Path(folder, f"{what}-{os.getpid()}.txt").open("a") as file:
        print(repr(arguments), file=file)


def take(folder, what):
    """The distinct arguments that were written, and the number of processes that wrote them."""
    files = list(Path(folder).glob(f"{what}-*.txt"))
    lines = {line for file in files for line in file.read_text().splitlines()}
    for file in files:
        file.unlink()
    return lines, len(files)


def spoil(arguments):
    for value in arguments.values():
        if isinstance(value, list | dict):
            value.clear()


def task(folder, **arguments):
    _write(folder, "task", arguments)
    spoil(arguments)
    return Walk()


class Cover(gym.Wrapper):
    def __init__(self, env, folder, **arguments):
        super().__init__(env)
        _write(folder, "cover", arguments)
        spoil(arguments)

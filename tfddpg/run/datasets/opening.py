"""From what a user calls a log to a `Dataset`."""

import os
import re
from contextlib import suppress
from functools import cached_property
from hashlib import file_digest, sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tfddpg.agents.settings.replay import least_bytes_per_step
from tfddpg.core.config import OBJECT, AlgorithmConfig
from tfddpg.core.dataset import Dataset
from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.machine import gigabytes, memory_budget
from tfddpg.core.paths import shown, user_path
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_size
from tfddpg.run.datasets.csv_log import read_csv
from tfddpg.run.datasets.minari_log import open_folder, read_minari
from tfddpg.storage.manifest import Identity
from tfddpg.storage.ownership import whole_manifest
from tfddpg.storage.run_folder import RunFolder


def _located(given: str) -> Path:
    """A path, or else the id of a dataset that Minari keeps on this machine."""
    path = user_path(given)
    if not path.exists() and re.fullmatch(r"[\w/-]+-v\d+", given) and find_spec("minari"):
        from minari.storage.datasets_root_dir import get_dataset_path

        if (kept := Path(get_dataset_path(given))).is_dir():
            return kept
    if not path.exists():
        raise InputError(
            f"There is no log {shown(path)}. Give a CSV file, the folder of a Minari dataset, or "
            "the id of one that `minari download` has fetched."
        )
    return path


def open_dataset(given: Any, spec: EnvSpec | None, config: AlgorithmConfig) -> Dataset:
    """A log that fits the environment's `spec`. Without one, the log decides the spaces."""
    if isinstance(given, Dataset):
        return given
    if spec and spec.team:
        raise InputError("A log is one agent's, but this task has several. Leave dataset out.")
    if hasattr(given, "storage") and hasattr(given, "episode_indices"):  # a MinariDataset
        return read_minari(
            given.id, given.storage, given.episode_indices, spec, config.action_repeat
        )
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"dataset should be a path, an id or a MinariDataset: got {brief(given)}.")
    path = _located(os.fspath(given))
    if path.is_dir():
        return read_minari(shown(path), open_folder(path), None, spec, config.action_repeat)
    return read_csv(path, spec, config)


class LogSource:
    """The log that a new run has been given, if any. It is read once, and only if it is needed."""

    def __init__(self, given: Any, config: AlgorithmConfig) -> None:
        self._given: Any = getattr(config, "dataset", None) if given is None else given
        self._config = config
        self._alone: Dataset | None = None

    def _required(self) -> Any:
        if self._given is None:
            raise InputError(
                f"{self._config.title} learns from a log. Name a CSV file or a Minari dataset with "
                "--dataset. `tfddpg record` and `tfddpg eval --trajectories` write those."
            )
        return self._given

    @property
    def name(self) -> str:
        """For a run's default folder."""
        given = self._required()
        return Path(given).stem if isinstance(given, str) else getattr(given, "id", "log")

    @cached_property
    def digest(self) -> str:
        """What tells its contents from others. It is empty if there is no such log."""
        given, files = self._given, []
        if hasattr(given, "episode_indices"):
            digest = sha256(
                f"{given.id} {given.total_steps} {[*map(int, given.episode_indices)]}".encode()
            )
            return digest.hexdigest()
        with suppress(InputError, OSError):
            path = _located(given)
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if file.is_file() and not file.name.startswith("."):
                    with file.open("rb") as opened:
                        files.append(file_digest(opened, "sha256").digest())
        return sha256(b"".join(files)).hexdigest() if files else ""

    def own_folder(self, usual: Path) -> Path:
        """The `usual` default folder, or another if that holds a run without this log."""
        if self._given is None:
            return usual
        is_named = isinstance(self._given, str)
        mark = sha256((self._given if is_named else self.digest).encode()).hexdigest()[:8]
        task, _, seed = usual.name.rpartition("-")
        other = usual.with_name(f"{task}-{mark}-{seed}")
        stored = next(
            filter(None, map(whole_manifest, RunFolder(usual).checkpoints().values())), None
        )
        if stored is None:
            return other if other.exists() else usual
        is_same = stored.config.get("dataset") == (self._given if is_named else OBJECT)
        return (
            usual if is_same and (is_named or stored.dataset_digest in ("", self.digest)) else other
        )

    def mention_change(self, stored: Identity) -> None:
        """Say so if the log is no longer the one that a run has copied."""
        if stored.dataset_digest and self.digest not in ("", stored.dataset_digest):
            notice(
                f"the log {self._given if isinstance(self._given, str) else self.name} has changed "
                "since this run began, and the run goes on with its own copy of the old one. To "
                "learn from the new one, start again with --overwrite, or in another --dir."
            )

    def own_spec(self) -> EnvSpec:
        """The log's spaces, for a run with no environment."""
        self._alone = open_dataset(self._required(), None, self._config)
        return self._alone.spec

    def open(self, spec: EnvSpec, config: AlgorithmConfig) -> Dataset | None:
        """The log, checked against the run's spaces and the memory that there is."""
        if self._given is None and not config.offline:
            return None
        dataset = self._alone or open_dataset(self._required(), spec, config)
        if config.wrappers:
            notice("wrappers do not change the log, so it must hold what they would have given.")
        group = spec.solo
        each = least_bytes_per_step(Preprocessor.of(group, config), action_size(group.action))
        if (needed := each * dataset.steps) > memory_budget():
            raise InputError(
                f"The log's {dataset.steps:,} steps need at least {gigabytes(needed)}, but there "
                f"is memory for {gigabytes(memory_budget())}. Use fewer of its episodes."
            )
        return dataset

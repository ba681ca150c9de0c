"""Finding and reading the checkpoints of a run. Nothing here writes."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.paths import shown, user_path
from tfddpg.core.text import as_file_name
from tfddpg.storage.checkpoint import CHUNK_FOLDER, Checkpoint, read_checkpoint
from tfddpg.storage.files import REPLACED, settled
from tfddpg.storage.manifest import MANIFEST, DamagedError
from tfddpg.storage.ownership import own_checkpoints, whole_manifest

CONFIG_FILE = "config.json"
BEST = "best"
LOG = "log"

#: In the folder of a study, whose trials are runs.
JOURNAL, TRIALS = "study.jsonl", "trials"


def default_folder(algorithm: str, env: str, seed: int) -> Path:
    """`models_<algorithm>/<env>-seed<seed>`, with the environment's name made safe for a path."""
    name = as_file_name(env.replace(".py:", ":")) or "env"
    return Path(f"models_{algorithm}") / f"{name}-seed{seed}"


def read_whole(path: Path, parts: Iterable[str] | None = None) -> Checkpoint:
    """The checkpoint in a folder, which is refused if it is damaged."""
    try:
        return read_checkpoint(path, parts)
    except DamagedError as error:
        raise InputError(
            f"{shown(path)} is damaged ({error}). Choose another checkpoint."
        ) from None


class RunFolder:
    """A run's folder, whether or not it exists yet."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path)

    def __str__(self) -> str:
        return shown(self.path)

    def checkpoints(self) -> dict[int, Path]:
        """The run's checkpoint folders by step, oldest first, whole or not. Copies are left out."""
        described = self._described()
        owner = described.get("algorithm"), described.get("seed")
        try:
            own = own_checkpoints(self.path.iterdir() if self.path.is_dir() else (), owner)
        except OSError as error:
            raise InputError(f"Cannot read {brief(str(self))}: {error.strerror}.") from None
        found = {
            step: entry.with_name(entry.name.removeprefix(REPLACED)) for entry, step in own.items()
        }
        return {step: settled(found[step]) for step in sorted(found)}

    def leftovers(self) -> list[str]:
        """The names in the folder that a new run would write over."""
        return [n for n in (CONFIG_FILE, BEST, LOG, CHUNK_FOLDER) if (self.path / n).exists()]

    def require_unused(self) -> None:
        """Refuse to begin a run where it would overwrite something."""
        if found := [*self.leftovers(), *(path.name for path in self.checkpoints().values())]:
            raise InputError(
                f"{self} holds {', '.join(found)}, which a new run would overwrite, and no "
                f"checkpoint to resume from.{self._about_copies()} {self.ways_on()}"
            )

    def require_replaceable(self) -> None:
        """Refuse to start again where that would overwrite something that is not ours."""
        theirs = [n for n in (LOG, CHUNK_FOLDER) if (self.path / n).is_file()]
        if (self.path / CONFIG_FILE).exists() and not self._described() and not self.checkpoints():
            theirs.append(CONFIG_FILE)
        if theirs:
            raise InputError(
                f"{self} holds a {theirs[0]} that tfddpg did not write, and --overwrite removes "
                "only what it wrote. Rename that, or choose another --dir."
            )

    def _described(self) -> dict[str, Any]:
        """What `config.json` says. Nothing unless it is ours and can be read."""
        try:
            data = json.loads((self.path / CONFIG_FILE).read_bytes())
            ours = isinstance(data["algorithm"], str) and {"format_version", "env"} <= data.keys()
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return {}
        return data if ours else {}

    def described_env(self) -> object:
        """The environment that `config.json` names, if it is ours and can be read."""
        return self._described().get("env")

    def _about_copies(self) -> str:
        """How to use a renamed checkpoint, if the folder has one."""
        with suppress(OSError):
            for entry in sorted(self.path.iterdir()):
                if (manifest := whole_manifest(entry)) and "optimiser" in manifest.parts:
                    name = f"{manifest.algorithm}-{manifest.time_step}"
                    return f" To use {entry.name}, a copy of a checkpoint, name it {name}."
        return ""

    def newest(self, parts: Iterable[str] | None = None) -> Checkpoint:
        """The newest whole checkpoint, with a warning for each newer one that is damaged."""
        problems = []
        for path in reversed(self.checkpoints().values()):
            try:
                checkpoint = read_checkpoint(path, parts)
            except DamagedError as error:
                problems.append(f"{path.name}: {error}")
                continue
            for problem in problems:
                notice(f"warning: damaged checkpoint ({problem}); using {path.name} instead.")
            return checkpoint
        if not problems:
            raise InputError(self._no_run())
        raise InputError(
            f"No checkpoint in {self} is whole ({'; '.join(problems)}). {self.ways_on()}"
        )

    def ways_on(self) -> str:
        """What to do about a run that cannot be resumed."""
        best = "use its best policy (--checkpoint best), " if (self.path / BEST).exists() else ""
        return (
            f"Nothing was changed. Restore the files from a backup, {best}train anew in "
            "another folder (--dir), or start again in this one (--overwrite)."
        )

    def _no_run(self) -> str:
        if not self.path.is_dir():
            return f"There is no run at {self}: no such folder. Give the folder of a run."
        inner = sorted(shown(p.parent) for p in self.path.glob(f"*/{CONFIG_FILE}"))
        hint = f" Did you mean {inner[0]}?" if inner else ""
        if (self.path / MANIFEST).exists():
            manifest, name = whole_manifest(self.path), self.path.name
            if manifest and name not in (BEST, own := f"{manifest.algorithm}-{manifest.time_step}"):
                return (
                    f"{self} is a copy of one checkpoint. Put it in a folder under the name {own}, "
                    "and give that folder as the run."
                )
            return (
                f"{self} is one checkpoint of the run {shown(self.path.parent)}. Give the run, and "
                f"{self.path.name.rpartition('-')[2]} as --checkpoint (or checkpoint=)."
            )
        return f"There is no run at {self}: it holds no checkpoint.{self._about_copies() or hint}"

    def read(self, which: str | int, parts: Iterable[str] | None = None) -> Checkpoint:
        """The checkpoint called "last", "best", or by its step."""
        if which == "last":
            return self.newest(parts)
        known = {str(step): path for step, path in self.checkpoints().items()}
        if settled(self.path / BEST).exists():
            known[BEST] = settled(self.path / BEST)
        if not known:
            raise InputError(self._no_run())
        if str(which) not in known:
            why = " A best policy is kept only once the run has evaluated, within any cost_limit."
            why *= which == BEST
            raise InputError(
                f"{self} has no checkpoint {brief(which)}. It has: last, {', '.join(known)}.{why}"
            )
        return read_whole(known[str(which)], parts)

"""Finding and reading the checkpoints of a run. Nothing here writes."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.text import as_file_name
from tfddpg.storage.checkpoint import CHUNK_FOLDER, Checkpoint, read_checkpoint
from tfddpg.storage.files import REPLACED, settled
from tfddpg.storage.manifest import MANIFEST, DamagedError

CONFIG_FILE = "config.json"
BEST = "best"
LOG = "log"

#: In the folder of a study, whose trials are runs.
JOURNAL, TRIALS = "study.jsonl", "trials"
_CHECKPOINT = re.compile(r"[a-z][a-z0-9]*-([0-9]+)")
_TELLTALES = ("policy.safetensors", "optimiser.safetensors")


def default_folder(algorithm: str, env: str, seed: int) -> Path:
    """`models_<algorithm>/<env>-seed<seed>`, with the environment's name made safe for a path."""
    name = as_file_name(env.replace(".py:", ":")) or "env"
    return Path(f"models_{algorithm}") / f"{name}-seed{seed}"


class RunFolder:
    """A run's folder, whether or not it exists yet."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def checkpoints(self) -> dict[int, Path]:
        """Checkpoint folders by step, oldest first, whole or not."""
        found = {}
        try:
            for entry in self.path.iterdir() if self.path.is_dir() else ():
                name = entry.name.removeprefix(REPLACED)
                match = _CHECKPOINT.fullmatch(name)
                if match and any((entry / file).exists() for file in _TELLTALES):
                    found[int(match[1])] = settled(entry.with_name(name))
        except OSError as error:
            raise InputError(f"Cannot read {brief(str(self.path))}: {error.strerror}.") from None
        return dict(sorted(found.items()))

    def leftovers(self) -> list[str]:
        """The names in the folder that a new run would write over."""
        return [n for n in (CONFIG_FILE, BEST, LOG, CHUNK_FOLDER) if (self.path / n).exists()]

    def require_unused(self) -> None:
        """Refuse to begin a run where it would overwrite something."""
        if found := [*self.leftovers(), *(path.name for path in self.checkpoints().values())]:
            raise InputError(
                f"{self.path} holds {', '.join(found)}, which a new run would overwrite, and no "
                f"checkpoint to resume from. {self.ways_on()}"
            )

    def described_env(self) -> object:
        """The environment that `config.json` names, if it is ours and can be read."""
        try:
            return json.loads((self.path / CONFIG_FILE).read_bytes())["env"]
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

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
            f"No checkpoint in {self.path} is whole ({'; '.join(problems)}). {self.ways_on()}"
        )

    def ways_on(self) -> str:
        """What to do about a run that cannot be resumed."""
        best = "use its best policy (--checkpoint best), " if (self.path / BEST).exists() else ""
        return (
            f"Nothing was changed. Restore the files from a backup, {best}or train anew in "
            "another folder (--dir)."
        )

    def _no_run(self) -> str:
        if not self.path.is_dir():
            return f"There is no run at {self.path}: no such folder. Give the folder of a run."
        inner = sorted(str(p.parent) for p in self.path.glob(f"*/{CONFIG_FILE}"))
        hint = f" Did you mean {inner[0]}?" if inner else ""
        if (self.path / MANIFEST).exists():
            return (
                f"{self.path} is one checkpoint of the run {self.path.parent}. Give the run, and "
                f"{self.path.name.rpartition('-')[2]} as --checkpoint (or checkpoint=)."
            )
        return f"There is no run at {self.path}: it holds no checkpoint.{hint}"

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
            why = " A best policy is kept only once the run has evaluated." if which == BEST else ""
            raise InputError(
                f"{self.path} has no checkpoint {brief(which)}. "
                f"It has: last, {', '.join(known)}.{why}"
            )
        try:
            return read_checkpoint(known[str(which)], parts)
        except DamagedError as error:
            raise InputError(
                f"{known[str(which)]} is damaged ({error}). Choose another --checkpoint."
            ) from None

"""The JSON file that describes a checkpoint and vouches for its other files."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from tfddpg.core.errors import InputError
from tfddpg.core.spec import EnvSpec
from tfddpg.storage.files import checksum
from tfddpg.storage.upgrade import upgraded

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
MAX_BYTES = 64 << 20

PlainName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class DamagedError(Exception):
    """A stored file is missing or is not what was written."""


class StoredFile(BaseModel):
    """A file of tensors. Its name cannot lead out of its folder."""

    file: PlainName
    sha256: str


class Part(StoredFile):
    """The state of one `Stateful`."""

    meta: dict[str, Any]
    chunks: dict[str, StoredFile]


class Identity(BaseModel):
    """What a run is.

    Attributes:
        env: The id or reference that named the environment, else its id or class.
        env_typed: That id or reference as it was typed. None for anything passed from Python.
        env_make_up: The environment that was made, with its plain arguments and its wrappers.
        env_arguments: A description of each argument that it is known to have been made with.
        dataset_digest: A checksum of the log that the run has copied, if it has one.
        longest_episode: The steps of the longest that has ended in training.
        first_format: The format in which the run began, which decides what a resume compares.
    """

    algorithm: PlainName
    env: str
    env_typed: str | None
    env_make_up: str
    spaces: dict[str, Any]
    config: dict[str, Any]
    versions: dict[str, str]
    env_arguments: dict[str, str] = {}
    dataset_digest: str = ""
    longest_episode: int = 0
    first_format: int = FORMAT_VERSION


class Manifest(Identity):
    """One checkpoint."""

    format_version: int = FORMAT_VERSION
    time_step: int = Field(ge=0)
    score: float | None = None
    parts: dict[str, Part]

    def to_bytes(self) -> bytes:
        """The file's content, with a checksum of its own."""
        data = self.model_dump(mode="json")
        return json.dumps({"sha256": _digest(data), **data}, indent=1).encode() + b"\n"


def _digest(data: dict[str, Any]) -> str:
    return checksum(json.dumps(data, sort_keys=True, separators=(",", ":")).encode())


def read_manifest(folder: Path) -> Manifest:
    """The manifest in a checkpoint's folder. Raises `DamagedError` unless it is whole."""
    path = folder / MANIFEST
    try:
        with path.open("rb") as file:
            data = json.loads(file.read(MAX_BYTES))
        stated, version = data.pop("sha256", None), data["format_version"]
        if isinstance(version, int) and version > FORMAT_VERSION and not _was_ours(data, stated):
            raise InputError(
                f"{folder} has format version {version}, and this tfddpg reads up to "
                f"{FORMAT_VERSION}. Upgrade tfddpg to open it."
            )
        if stated != _digest(data):
            raise DamagedError(f"{MANIFEST} does not match its checksum")
        str(EnvSpec.from_json(data["spaces"]))  # malformed spaces fail here, and not in use
        return Manifest.model_validate(upgraded(data))
    except FileNotFoundError:
        raise DamagedError(f"{MANIFEST} is missing") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise DamagedError(f"{MANIFEST} is not a valid manifest") from None


def _was_ours(data: dict[str, Any], stated: object) -> bool:
    """Whether a version that looks newer is only a flipped bit."""
    known = range(1, FORMAT_VERSION + 1)
    return any(stated == _digest(data | {"format_version": version}) for version in known)

"""TensorBoard events, written so that a resumed run shows each step once."""

import json
import os
import re
import socket
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.summary.writer.record_writer import RecordWriter

from tfddpg.core.errors import RunError
from tfddpg.core.records import State

#: A time, and under Weights & Biases a host. A file manager's copy has a space in its name.
_FILE = re.compile(r"events\.out\.tfevents\.([0-9]+)(\.\S+)?\.tfddpg")


def event_files(folder: Path) -> dict[Path, int]:
    """The files that a `Log` wrote there, oldest first, each with the time in its name."""
    matches = {path: _FILE.fullmatch(path.name) for path in sorted(folder.glob("*.tfddpg"))}
    return {path: int(match[1]) for path, match in matches.items() if match}


def _show_to_wandb(folder: Path) -> bool:
    """Whether Weights & Biases now follows the folder, as `sync_tensorboard=True` asks.

    It learns of a folder when TensorBoard's own writer is opened there. That writer is of no other
    use, since it writes in a thread, and a checkpoint must know how long the file is.
    """
    wandb: Any = sys.modules.get("wandb")
    if getattr(wandb, "run", None) is None or not wandb.patched["tensorboard"]:
        return False
    from tensorboard.summary.writer import event_file_writer

    event_file_writer.EventFileWriter(str(folder), filename_suffix=".tfddpg").close()
    return True


class Log:
    """Each process writes a file of its own.

    A checkpoint records how long every file is. Restoring it cuts them back to that, which drops
    exactly what is about to be logged again.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._file: BinaryIO | None = None
        self._held: list[dict[str, Any]] | None = None

    def hold(self) -> None:
        """Keep what is logged in memory until `open`, since the folder is still another run's."""
        self._held = []

    def open(self, step: int) -> None:
        """Begin a file for what follows `step`."""
        self.close()
        self.folder.mkdir(exist_ok=True)
        # Weights & Biases reads only the files that are named for this host.
        host = f".{socket.gethostname()}" if _show_to_wandb(self.folder) else ""
        # TensorBoard reads files in the order of their names, whatever the clock has done since.
        stamp = max([int(time.time()), *(x + 1 for x in event_files(self.folder).values())])
        name = f"events.out.tfevents.{stamp}{host}.tfddpg"
        self._file = (self.folder / name).open("ab")
        held, self._held = self._held or [], None
        self._write(file_version="brain.Event:2")
        # This tells a TensorBoard that is already running to forget the steps that were cut.
        self._write(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        for fields in held:
            self._write(**fields)

    def _write(self, **fields: Any) -> None:
        if self._held is not None:
            self._held.append(fields)
            return
        assert self._file
        event = Event(wall_time=time.time(), **fields)
        try:
            RecordWriter(self._file).write(event.SerializeToString())
            self._file.flush()
        except OSError as error:
            raise RunError(f"cannot write to {self.folder}: {error.strerror}") from error

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        """One point on each of several curves."""
        if values:
            points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
            self._write(step=step, summary=Summary(value=points))

    def settings(self, step: int, values: Mapping[str, Any], tag: str = "settings") -> None:
        """Show settings on the text tab, as a code block so that no value is read as Markdown."""
        text = "\n".join(f"    {name} = {json.dumps(value)}" for name, value in values.items())
        value = Summary.Value(
            tag=tag,
            tensor=TensorProto(dtype=DT_STRING, string_val=[text.encode()]),
            metadata=SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name="text")),
        )
        self._write(step=step, summary=Summary(value=[value]))

    def picture(self, step: int, tag: str, encoded: bytes) -> None:
        """Show a PNG or a GIF on the images tab."""
        value = Summary.Value(tag=tag, image=Summary.Image(encoded_image_string=encoded))
        self._write(step=step, summary=Summary(value=[value]))

    def graph(self, graph_def: Any) -> None:
        """Show a graph on the graphs tab."""
        self._write(graph_def=graph_def.SerializeToString())

    def state(self) -> State:
        """The length of each file, all of which is on the disk."""
        if self._held is not None:
            return State()
        if self._file:
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                raise RunError(f"cannot write to {self.folder}: {error.strerror}") from error
        return State(meta={path.name: path.stat().st_size for path in event_files(self.folder)})

    def restore(self, state: State) -> None:
        """Drop whatever was logged after `state`."""
        self.close()
        for path in event_files(self.folder):
            length = state.meta.get(path.name, 0)
            try:
                if path.stat().st_size > length:
                    os.truncate(path, length)
            except OSError as error:
                raise RunError(f"cannot write to {path}: {error.strerror}") from error
            if not length:
                with suppress(PermissionError):  # Windows keeps a file that TensorBoard has open
                    path.unlink()

    def close(self) -> None:
        """Close the current file. A write that failed has been reported already."""
        file, self._file = self._file, None
        if file:
            try:
                file.close()
            except OSError:
                return


def _events(path: Path) -> Iterator[Event]:
    """Those of a file, up to one that is cut short. TensorBoard's own reader loads TensorFlow."""
    with path.open("rb") as file:
        left = path.stat().st_size
        while (left := left - 16) >= 0:  # a length and two checksums surround each record
            if (size := int.from_bytes(file.read(12)[:8], "little")) > left:
                return
            try:
                yield Event.FromString(file.read(size + 4)[:size])
            except DecodeError:
                return
            left -= size


def read_curves(folder: Path, tags: Collection[str]) -> dict[str, np.ndarray]:
    """By tag, [3, N] steps, seconds and values. The time between two processes does not count."""
    points: dict[str, list[tuple[float, ...]]] = {}
    seconds = 0.0
    for path in event_files(folder):
        last = None
        for event in _events(path):
            seconds += max(0, event.wall_time - (last or event.wall_time))
            last = event.wall_time
            for value in event.summary.value:
                if value.tag in tags:
                    point = event.step, seconds, value.simple_value
                    points.setdefault(value.tag, []).append(point)
    return {tag: np.array(own).T for tag, own in points.items()}

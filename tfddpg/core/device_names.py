"""The spellings of a device, read without TensorFlow."""

import os
import re
from shutil import which
from typing import Annotated

from pydantic import AfterValidator

_NAME = re.compile(
    r"/?(job:localhost/)?(replica:0/)?(task:0/)?((physical_)?device:)?"
    r"(?P<kind>[a-z][a-z0-9_]*)(:(?P<number>[0-9]{1,3}))?",
    re.IGNORECASE,
)


def kind_and_number(name: str) -> tuple[str, int | None]:
    """("GPU", 1) for gpu:1 or /device:GPU:1. The kinds AUTO and CUDA are not TensorFlow's."""
    if not (found := _NAME.fullmatch(name)):
        raise ValueError("input should be the name of a device on this machine")
    return found["kind"].upper(), None if found["number"] is None else int(found["number"])


def _checked(name: str) -> str:
    kind_and_number(name)
    return name


DeviceName = Annotated[str, AfterValidator(_checked)]


def may_leave_the_host(name: str) -> bool:
    """Whether TensorFlow could take this for a device with memory of its own."""
    kind, _ = kind_and_number(name)
    if kind in ("AUTO", "CUDA"):
        return bool(which("nvidia-smi")) or os.path.exists("/dev/nvidiactl")
    return kind != "CPU"

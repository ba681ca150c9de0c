"""Keeping a user's text as text."""

import re
import sys

#: Windows keeps these names for devices, with any ending.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def as_file_name(text: str) -> str:
    """Text as one harmless part of a path. It may be empty."""
    name = re.sub(r"[^\w.-]+", "-", text).strip(".-")[:100]
    return f"_{name}" if sys.platform == "win32" and _DEVICE.match(name) else name

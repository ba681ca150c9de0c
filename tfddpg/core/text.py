"""Keeping a user's text as text."""

import re


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def as_file_name(text: str) -> str:
    """Text as one harmless part of a path. It may be empty."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:100]

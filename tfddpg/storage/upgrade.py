"""Bringing what an earlier release stored up to date, as it is read."""

from typing import Any

#: Settings that are gone, and whose values never changed a result.
_RETIRED = {"bounded_loops"}


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest's JSON, as this release would have written it."""
    config = {name: value for name, value in manifest["config"].items() if name not in _RETIRED}
    return manifest | {"config": config}

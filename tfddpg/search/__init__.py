"""Batched tree search in the graph, with any model."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfddpg.search.searching import Search

__all__ = ["Search"]


def __getattr__(name: str) -> Any:
    if name != "Search":
        raise AttributeError(f"module 'tfddpg.search' has no attribute {name!r}")
    from tfddpg.search.searching import Search  # its settings load without TensorFlow

    return Search

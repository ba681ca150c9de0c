"""Short stack traces for the operations of a graph.

TensorFlow notes the Python stack at each operation, XLA spells it out as text, and that text stays
until the process ends: 10 KB for an operation, and 6 MB for the smallest agent. So the frames of
libraries and callers are left out. Those of a user's own network or environment say the most.
"""

import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_LIBRARIES = "tensorflow.", "keras.", "tfddpg."
#: TensorFlow cuts off the last three frames that pass, and crashes if there are not so many.
_KEPT = "tensorflow.python.util.tf_stack", "tensorflow.python.framework.ops", __name__


def with_short_stack_traces(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that is being traced."""
    with _filter_for(threading.get_ident()):
        return function(*arguments)


@cache
def _filter_for(thread: int) -> Any:
    """Traces keep their filter alive, so it is used again. It must stay with one thread."""
    try:
        from tensorflow.python.util.tf_stack import StackTraceFilter
    except ImportError:  # a private module: without it, traces stay whole
        return nullcontext()
    made = StackTraceFilter()
    made.get_filtered_filenames = _left_out
    return made


def _left_out() -> set[str]:
    modules = {n: m for n, m in sys.modules.copy().items() if m and n.startswith(_LIBRARIES)}
    files = {name: vars(module).get("__file__") or "" for name, module in modules.items()}
    callers = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))}
    return {*files.values(), *callers} - {files.get(name) for name in _KEPT}

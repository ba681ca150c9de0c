"""Writing a graph in each format, and running the file in that format's own runtime."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfddpg.core.spaces import Arrays
from tfddpg.run.export.graph import Graph
from tfddpg.runtime.backend import quietly, tf

Runtime = Callable[[Arrays], Arrays]
ONNX_OPSET = 18


def _traced(graph: Graph, any_size: bool) -> tuple[Any, list[tf.TensorSpec]]:
    specs = graph.signature(None if any_size else graph.size)

    def policy(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return graph(dict(zip(graph.inputs, tensors, strict=True)))

    return tf.function(policy, specs, autograph=False), specs


@contextmanager
def _temporary_saved_model(graph: Graph) -> Iterator[str]:
    """Its path. TensorFlow would take the brackets in a user's path for a pattern."""
    module, concrete = tf.Module(), _traced(graph, graph.any_size)[0].get_concrete_function()
    module.weights = list(concrete.variables)
    with tempfile.TemporaryDirectory() as home:
        folder = str(Path(home, "policy"))
        tf.saved_model.save(module, folder, concrete)
        yield folder


def _saved_model(graph: Graph, path: Path) -> Runtime:
    with _temporary_saved_model(graph) as folder:
        model = tf.saved_model.load(folder)
        shutil.copytree(folder, path)

    def run(given: Arrays) -> Arrays:
        return {name: x.numpy() for name, x in model.signatures["serving_default"](**given).items()}

    return run


def _onnx(graph: Graph, path: Path) -> Runtime:
    import onnxruntime
    import tf2onnx

    from tfddpg.run.export.onnx_batches import name_batch, scan_over_batch

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    traced = _traced(graph, any_size=graph.any_size and not graph.loops)
    model, _ = tf2onnx.convert.from_function(*traced, opset=ONNX_OPSET)
    if graph.loops:
        scan_over_batch(model)
    if graph.any_size:
        name_batch(model, {n: x.shape[1:] for n, x in (graph.inputs | graph.outputs).items()})
    path.write_bytes(model.SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda given: dict(zip(names, session.run(None, given), strict=True))


def _litert(graph: Graph, path: Path) -> Runtime:
    from ai_edge_litert.interpreter import Interpreter

    with _temporary_saved_model(graph) as folder:
        path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())
    runner = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    return lambda given: runner(**given)


_FORMATS = {"savedmodel": _saved_model, "onnx": _onnx, "litert": _litert}


def write_and_open(graph: Graph, kind: str, path: Path) -> Runtime:
    """Write the file, and load it again. The runtime holds no file open, so it can be moved."""
    with quietly():
        return _FORMATS[kind](graph, path)

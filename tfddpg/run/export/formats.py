"""Writing a graph in each format, and running the file in that format's own runtime."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfddpg.core.spaces import Arrays
from tfddpg.run.export.graph import Graph
from tfddpg.runtime.backend import quietly, tf

Runtime = Callable[[Arrays], Arrays]
ONNX_OPSET = 18


def _traced(graph: Graph) -> tuple[Any, list[tf.TensorSpec]]:
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in graph.inputs.items()]

    def policy(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return graph(dict(zip(graph.inputs, tensors, strict=True)))

    return tf.function(policy, specs, autograph=False, jit_compile=graph.searches or None), specs


def _write_saved_model(graph: Graph, path: Path) -> None:
    module, concrete = tf.Module(), _traced(graph)[0].get_concrete_function()
    module.weights = list(concrete.variables)
    tf.saved_model.save(module, str(path), concrete)


def _open_saved_model(path: Path) -> Runtime:
    model = tf.saved_model.load(str(path))

    def run(given: Arrays) -> Arrays:
        return {name: x.numpy() for name, x in model.signatures["serving_default"](**given).items()}

    return run


def _write_onnx(graph: Graph, path: Path) -> None:
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    tf2onnx.convert.from_function(*_traced(graph), opset=ONNX_OPSET, output_path=str(path))


def _open_onnx(path: Path) -> Runtime:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda given: dict(zip(names, session.run(None, given), strict=True))


def _write_litert(graph: Graph, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write_saved_model(graph, Path(folder))
        path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())


def _open_litert(path: Path) -> Runtime:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path)).get_signature_runner()
    return lambda given: runner(**given)


_FORMATS = {
    "savedmodel": (_write_saved_model, _open_saved_model),
    "onnx": (_write_onnx, _open_onnx),
    "litert": (_write_litert, _open_litert),
}


def write_and_open(graph: Graph, kind: str, path: Path) -> Runtime:
    """Write the file, and load it again."""
    write, load = _FORMATS[kind]
    with quietly():
        write(graph, path)
        return load(path)

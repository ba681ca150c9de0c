"""Writing a graph in each format, and running the file in that format's own runtime."""

import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from tfddpg.core.spaces import Arrays
from tfddpg.run.export.graph import Graph
from tfddpg.runtime.backend import quietly, saved_model_type, tf

Runtime = Callable[[Arrays], Arrays]
ONNX_OPSET = 18


def _traced(
    graph: Graph, any_size: bool, aliases: Mapping[str, str]
) -> tuple[Any, list[tf.TensorSpec]]:
    specs = graph.signature(None if any_size else graph.size)
    specs = [tf.TensorSpec(x.shape, x.dtype, aliases.get(x.name, x.name)) for x in specs]

    def policy(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return graph(dict(zip(graph.inputs, tensors, strict=True)))

    return tf.function(policy, specs, autograph=False), specs


@contextmanager
def _temporary_saved_model(graph: Graph) -> Iterator[str]:
    """Its path. TensorFlow would take the brackets in a user's path for a pattern.

    It cannot save inputs whose names differ only by case, so those get aliases that sort as they
    do, and their names back afterwards.
    """
    counts = Counter(map(str.lower, graph.inputs))
    aliases = {x: f"{x}0000X{n}" for n, x in enumerate(graph.inputs) if counts[x.lower()] > 1}
    concrete = _traced(graph, graph.any_size, aliases)[0].get_concrete_function()
    module = tf.Module()
    module.weights = list(concrete.variables)
    with tempfile.TemporaryDirectory() as home:
        folder = str(Path(home, "policy"))
        tf.saved_model.save(module, folder, concrete)
        if aliases:
            _restore_names(Path(folder, "saved_model.pb"), aliases)
        yield folder


def _restore_names(file: Path, aliases: Mapping[str, str]) -> None:
    kind = saved_model_type()
    text = text_format.MessageToString(kind.FromString(file.read_bytes()))
    for name, alias in aliases.items():
        text = text.replace(f'"{alias}"', f'"{name}"')
    file.write_bytes(text_format.Parse(text, kind()).SerializeToString())


def _saved_model(graph: Graph, path: Path) -> None:
    with _temporary_saved_model(graph) as folder:
        shutil.copytree(folder, path)


def _onnx(graph: Graph, path: Path) -> None:
    import tf2onnx

    from tfddpg.run.export.onnx_batches import name_batch, scan_over_batch

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    traced = _traced(graph, graph.any_size and not graph.loops, {})
    model, _ = tf2onnx.convert.from_function(*traced, opset=ONNX_OPSET)
    for node in model.graph.node:  # a seed would give every process the same draws
        for attribute in [x for x in node.attribute if x.name == "seed"]:
            node.attribute.remove(attribute)
    if graph.loops:
        scan_over_batch(model)
    if graph.any_size:
        name_batch(model, {n: x.shape[1:] for n, x in (graph.inputs | graph.outputs).items()})
    path.write_bytes(model.SerializeToString())


def _litert(graph: Graph, path: Path) -> None:
    with _temporary_saved_model(graph) as folder:
        path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())


def write(graph: Graph, kind: str, path: Path) -> None:
    """Write the file."""
    with quietly():
        {"savedmodel": _saved_model, "onnx": _onnx, "litert": _litert}[kind](graph, path)


def runtime_of(kind: str, path: Path) -> Runtime:
    """Load a file. The runtime holds none open, so it can be moved."""
    if kind == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(
            path.read_bytes(), providers=["CPUExecutionProvider"]
        )
        names = [output.name for output in session.get_outputs()]
        return lambda given: dict(zip(names, session.run(None, given), strict=True))
    if kind == "litert":
        from ai_edge_litert.interpreter import Interpreter

        with quietly():
            runner = Interpreter(model_content=path.read_bytes()).get_signature_runner()
        return lambda given: runner(**given)
    with tempfile.TemporaryDirectory() as home, quietly():
        model = tf.saved_model.load(shutil.copytree(path, f"{home}/policy"))
    return lambda given: {
        n: x.numpy() for n, x in model.signatures["serving_default"](**given).items()
    }

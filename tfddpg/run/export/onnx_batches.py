"""Making an ONNX model take a batch of any size."""

from collections.abc import Iterable, Mapping

from onnx import ModelProto, TensorProto, compose, helper


def scan_over_batch(model: ModelProto) -> None:
    """Let a model of one observation take many in turn.

    tf2onnx loses the shapes of weights inside a TensorFlow loop, so the loop is added here.
    """
    graph, body = model.graph, compose.add_prefix_graph(model.graph, "one/")
    inputs, outputs = ([value.name for value in own] for own in (graph.input, graph.output))
    rows = {name: f"rows/{name}" for name in inputs + outputs}
    axis = helper.make_tensor("axis", TensorProto.INT64, [1], [1])
    nodes = [
        *(helper.make_node("Unsqueeze", [name, axis.name], [rows[name]]) for name in inputs),
        helper.make_node(
            "Scan",
            [rows[name] for name in inputs],
            [rows[name] for name in outputs],
            body=body,
            num_scan_inputs=len(inputs),
        ),
        *(helper.make_node("Squeeze", [rows[name], axis.name], [name]) for name in outputs),
    ]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, [axis]))


def name_batch(model: ModelProto, shapes: Mapping[str, Iterable[int]]) -> None:
    """Declare each input and output as `batch` rows of its shape in `shapes`."""
    for value in (*model.graph.input, *model.graph.output):
        dims = value.type.tensor_type.shape.dim
        del dims[:]
        dims.add(dim_param="batch")
        for length in shapes[value.name]:
            dims.add(dim_value=length)

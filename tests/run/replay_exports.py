"""Usage: replay_exports.py EXPORT CALLS.npz ... It prints each one's count, error and batch."""

import json
import sys
from pathlib import Path

import numpy as np

sys.modules["tfddpg"] = None  # importing it now fails


def runtime(kind, path):
    if kind == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        return lambda **given: dict(zip(names, session.run(None, given), strict=True))
    if kind == "litert":
        from ai_edge_litert.interpreter import Interpreter

        return Interpreter(path).get_signature_runner()
    import tensorflow as tf

    model = tf.saved_model.load(path)
    return lambda **given: {
        n: x.numpy() for n, x in model.signatures["serving_default"](**given).items()
    }


def replay(path, file):
    facts, calls = json.loads(Path(f"{path}.json").read_text()), dict(np.load(file))
    run, errors = runtime(facts["format"], path), []
    memory = {n: x for n, x in facts["inputs"].items() if n not in calls}
    ends, state = calls["sizes"].cumsum(), {}
    for size, end in zip(calls["sizes"], ends, strict=True):
        rows = slice(end - size, end)
        if memory and calls["episode_start"][rows].all():
            state = {n: np.zeros([size, *x["shape"][1:]], x["dtype"]) for n, x in memory.items()}
        got = run(**state, **{n: x[rows] for n, x in calls.items() if n in facts["inputs"]})
        state = {name: got[f"next_{name}"] for name in state}
        name = "likeliest_action" if "likeliest_action" in got else "action"
        errors += np.abs(got[name] - calls[name][rows]).reshape(size, -1).max(1).tolist()
    return len(errors), max(errors), int(calls["sizes"].max())


print(json.dumps([replay(*pair) for pair in zip(sys.argv[1::2], sys.argv[2::2], strict=True)]))

"""What the formats and an export's tensors are called."""

import re
from collections.abc import Iterable

from tfddpg.core.masks import MASK_KEY

#: The ending of each format's files, and the packages that it needs.
FORMATS = {
    "savedmodel": ("", ()),
    "onnx": (".onnx", ("tf2onnx", "onnxruntime")),
    "litert": (".tflite", ("ai_edge_litert",)),
}
#: The settings that stand between the environment and the policy, and are not in an export.
OF_THE_TASK = "wrappers", "atari_preprocessing", "shield"
START, INPUTS_OK = "episode_start", "inputs_ok"


def identifiers(prefix: str, keys: Iterable[str]) -> dict[str, str]:
    """A name for each key that every format accepts. One that is such a name keeps it."""

    def spelt(key: str) -> str:
        letters = (x if x.isascii() else f"u{ord(x):04x}" for x in key)
        return "_".join([prefix, *re.findall(r"\w+", "".join(letters))])

    names = {key: spelt(key) for key in keys}
    taken = {MASK_KEY}
    for key in sorted(names, key=lambda key: names[key] != f"{prefix}_{key}"):
        while names[key] in taken:
            names[key] += "_"
        taken.add(names[key])
    return names

"""Reading settings that are written as Python, as RL Zoo's are. The text is parsed, never run."""

import ast
from typing import Any

from tfddpg.core.errors import InputError, brief

_LONGEST = 10_000


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[]) if all(x.arg for x in node.keywords):
            return {keyword.arg: _value(keyword.value) for keyword in node.keywords}
        case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
            return {_value(k): _value(x) for k, x in zip(node.keys, node.values, strict=True) if k}
        case ast.List() | ast.Tuple():
            return [_value(item) for item in node.elts]
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name() | ast.Attribute(), attr=name):
            _value(node.value)
            return name
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ValueError(f"{brief(ast.unparse(node))} would have to be run") from None


def read_python(text: str, what: str) -> Any:
    """Numbers, strings, lists and dicts, also as `dict(a=1)`. `nn.ReLU` becomes "ReLU"."""
    try:
        if len(text) > _LONGEST:
            raise ValueError(f"it has over {_LONGEST:,} characters")
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(
            f"Cannot read {what} from {brief(text)}: {getattr(error, 'msg', error)}. Text is never "
            'run as Python, so give plain values, as in "dict(net_arch=[256, 256])".'
        ) from None

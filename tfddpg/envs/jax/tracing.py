"""A JAX function of one environment, as a TensorFlow operation on a batch of them."""

from collections.abc import Callable
from typing import Any

import jax
from jax import export

from tfddpg.core.errors import InputError
from tfddpg.runtime.backend import jax2tf

#: The releases of JAX whose programs this TensorFlow has been tried with.
TESTED = "0.10."
#: For a CPU or a GPU, JAX would call libraries of its own, which TensorFlow lacks. What it writes
#: for this platform is plain StableHLO, which XLA compiles for any device.
_PLATFORM = "tpu"
#: TensorFlow would warn of each frame of a traceback in a program.
_TRACEBACKS = "jax_traceback_in_locations_limit"


def require_tested_version(version: str) -> None:
    """TensorFlow can read only the programs of a JAX that is about as old as itself."""
    if not version.startswith(TESTED):
        raise InputError(
            f"Environments in JAX need JAX {TESTED}x, whose programs this TensorFlow can read, but "
            f'{version} is installed. In the tfddpg checkout, run: pip install ".[jax]"'
        )


def explained(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of something that traces a user's function, which `what` names."""
    try:
        return function(*arguments)
    except InputError:
        raise
    except Exception as error:  # tracing runs the user's code, which may raise anything
        said = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{what} cannot be compiled. It must work under jax.jit and jax.vmap, with fixed "
            f"shapes and no callback or debug print. {type(error).__name__}: {said}"
        ) from error


def batched(function: Callable[..., Any], what: str) -> Callable[..., Any]:
    """A function of tensors, each with the batch as its first axis."""
    converted = jax2tf().convert(
        jax.jit(jax.vmap(function)),
        with_gradient=False,
        native_serialization_platforms=[_PLATFORM],
        native_serialization_disabled_checks=[export.DisabledSafetyCheck.platform()],
    )

    def call(*arguments: Any) -> Any:
        limit = jax.config.values[_TRACEBACKS]
        jax.config.update(_TRACEBACKS, 0)
        try:
            return explained(what, converted, *arguments)
        finally:
            jax.config.update(_TRACEBACKS, limit)

    return call


def _is_key(leaf: Any) -> bool:
    return bool(jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key))


class Flattening:
    """Between any pytree like the example, and a dict of plain arrays."""

    def __init__(self, example: Any) -> None:
        leaves, self._form = jax.tree.flatten_with_path(example)
        self._keys = {jax.tree_util.keystr(path): _is_key(leaf) for path, leaf in leaves}

    def flat(self, tree: Any) -> dict[str, Any]:
        """Each leaf under its path."""
        return {
            jax.tree_util.keystr(path): jax.random.key_data(leaf) if _is_key(leaf) else leaf
            for path, leaf in jax.tree.leaves_with_path(tree)
        }

    def tree(self, flat: dict[str, Any]) -> Any:
        """The inverse of `flat`."""
        leaves = [
            jax.random.wrap_key_data(flat[name]) if is_key else flat[name]
            for name, is_key in self._keys.items()
        ]
        return jax.tree.unflatten(self._form, leaves)

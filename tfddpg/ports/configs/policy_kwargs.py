"""Stable-Baselines3's `policy_kwargs`, in the library's settings."""

from collections.abc import Mapping
from typing import Any

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.python_text import read_python

_RENAMED = {"activation_fn": "activation", "share_features_extractor": "share_encoder"}
_KEPT = ("log_std_init", "squash_output", "ortho_init", "n_critics", "n_quantiles")
_OPTIMISER = "optimizer_class", "optimizer_kwargs"


def from_policy_kwargs(given: Any, kind: type[AlgorithmConfig]) -> dict[str, Any]:
    """The settings of an algorithm, from a dict or from the text of one."""
    given = read_python(given, "policy_kwargs") if isinstance(given, str) else given
    if not isinstance(given, Mapping):
        raise InputError(
            f"policy_kwargs should be a dict such as {{net_arch: [64]}}, but is {brief(given)}."
        )
    names = {k: v for k, v in (_RENAMED | {k: k for k in _KEPT}).items() if v in kind.model_fields}
    settings = _optimiser(given, kind) if given.keys() & _OPTIMISER else {}
    for key, value in given.items():
        if key == "net_arch":
            settings |= _widths(value, "vf" if "n_epochs" in kind.model_fields else "qf")
        elif key == "activation_fn":
            settings["activation"] = _name(value).lower().replace("leakyrelu", "leaky_relu")
        elif key == "features_extractor_kwargs" and _only(value, "features_dim", "cnn_output_dim"):
            settings.update(("features_dim", width) for width in value.values())
        elif key in names:
            settings[names[key]] = value
        elif key not in _OPTIMISER:
            known = ["net_arch", *names]
            hint = _hint(str(key), known, kind)
            raise InputError(
                f"policy_kwargs takes {', '.join(known)} here, but has {brief(key)}.{hint}"
            )
    return settings


def _name(value: Any) -> str:
    return getattr(value, "__name__", str(value))


def _only(value: Any, *keys: str) -> bool:
    return isinstance(value, Mapping) and not value.keys() - keys


def _optimiser(given: Mapping[str, Any], kind: type[AlgorithmConfig]) -> dict[str, Any]:
    """PyTorch's optimisers have an epsilon of 1e-8, unless their arguments say otherwise."""
    has_rmsprop = "use_rms_prop" in kind.model_fields
    name, options = given.get("optimizer_class"), given.get("optimizer_kwargs") or {}
    name = "Adam" if name is None and not has_rmsprop else _name(name)
    if has_rmsprop and name in ("RMSprop", "RMSpropTFLike") and _only(options, "eps"):
        return {"rms_prop_eps": options.get("eps", 1e-8), "rms_prop_tf_like": name != "RMSprop"}
    if name == "Adam" and not options:
        return {"use_rms_prop": False} if has_rmsprop else {}
    if name == "Adam" and "adam_epsilon" in kind.model_fields and _only(options, "eps"):
        return {"adam_epsilon": options["eps"]}
    raise InputError(
        f"policy_kwargs asks for the optimiser {name} with {brief(options)}, but {kind.title} has "
        f"Adam{', RMSprop and RMSpropTFLike' * has_rmsprop}. Leave {' and '.join(_OPTIMISER)} out."
    )


def _hint(key: str, known: list[str], kind: type[AlgorithmConfig]) -> str:
    if key.startswith("features_extractor"):
        return ' For an extractor, pass models={"encoder": ...}, or set features_dim for ours.'
    if key in kind.model_fields:
        return f" Set {key} by itself."
    return suggestion(key, known) or " Leave it out."


def _widths(net_arch: Any, critic: str) -> dict[str, Any]:
    if not isinstance(net_arch, Mapping):
        return {} if net_arch is None else {"net_arch": net_arch}
    if net_arch.keys() - {"pi", critic} or (critic == "qf" and len(net_arch) < 2):
        raise InputError(
            f"net_arch should be a list of widths, or a dict with pi and {critic}, but is "
            f"{brief(net_arch)}."
        )
    return {"net_arch": net_arch.get("pi", ()), "critic_net_arch": net_arch.get(critic, ())}

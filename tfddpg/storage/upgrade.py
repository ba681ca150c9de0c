"""Bringing what an earlier release stored up to date, as it is read. Only this knows of those."""

from typing import Any

Json = dict[str, Any]
#: How a run behaves that was stored before these settings existed.
_BEFORE = {"robust_normalizers": False, "end_by_clock": False}


def upgraded(manifest: Json) -> Json:
    """A manifest's JSON, as this release would have written it for the same run."""
    for version, step in enumerate([_from_format_1, _from_format_2], 1):
        if manifest["format_version"] <= version:
            manifest = step(manifest)
    if episodes := manifest.get("parts", {}).get("episodes"):
        episodes["meta"].setdefault("longest", 0)
    earlier = _BEFORE | ({"squash_output": False} if manifest.get("algorithm") == "bc" else {})
    return manifest | {"config": earlier | manifest["config"]}


def _from_format_1(manifest: Json) -> Json:
    """It seeded every reset, read no hidden mask, and passed arguments through JSON."""
    config = {"env_seeding": "each_episode", "hidden_masks": False, "tuple_agents": False}
    if manifest["config"].get("env_kwargs"):
        config["exact_arguments"] = False
    loop = {"budget": {"spent": 0, "last": 0}, "callbacks": {}}
    parts = dict(manifest["parts"])
    for name, meta in ("loop", loop), ("episodes", {"count": 0}):
        if name in parts:
            parts[name] = parts[name] | {"meta": meta | parts[name]["meta"]}
    if "loop" in parts:
        parts["loop"]["meta"].setdefault("considered_at", parts["loop"]["meta"]["evaluated_at"])
    return manifest | {"config": config | manifest["config"], "parts": parts, "first_format": 1}


def _from_format_2(manifest: Json) -> Json:
    """It had fixed ranges of values, and ignored `compute_terminated` and long time limits."""
    config = dict(manifest["config"])
    config.pop("bounded_loops", None)  # it changed no result
    if config.get("eval_max_steps") == 10_000:
        config["eval_max_steps"] = None
    if "her" in config:
        config["her_terminated"] = False
    if "largest_return" in config:
        config["grow_value_range"] = False
    return manifest | {"config": config}

"""`tfddpg.export`."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tfddpg
from tfddpg.core.errors import InputError, RunError, brief, listed, require_new, suggestion
from tfddpg.core.spec import EnvSpec
from tfddpg.core.text import as_file_name
from tfddpg.envs.references import require_installed
from tfddpg.league.pool import AVERAGE, MIXTURE
from tfddpg.run.models import take_models
from tfddpg.run.trained import TrainedAgent, from_checkpoint
from tfddpg.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from tfddpg.run.export.parts import Part

#: The ending of each format's files, and the packages that it needs.
FORMATS = {
    "savedmodel": ("", ()),
    "onnx": (".onnx", ("tf2onnx", "onnxruntime")),
    "litert": (".tflite", ("ai_edge_litert",)),
}


def export(
    run: str | os.PathLike[str],
    format: str,
    out: str | os.PathLike[str],
    *,
    checkpoint: str | int = "last",
    policy: str | None = None,
    batch_size: int = 1,
    models: Mapping[str, Any] | None = None,
) -> dict[Path, dict[str, Any]]:
    """Write a run's policy as "savedmodel", "onnx" or "litert", with `OUT.json` beside it.

    Where there are several policies, `out` becomes a folder with a file for each. Nothing is kept
    unless every file acts as `predict` does.

    Args:
        policy: One agent of a team, or a member of a league.
        batch_size: The observations that one call takes.

    Returns:
        What each JSON file holds, by the path of the export that it describes.
    """
    if format not in FORMATS:
        raise InputError(
            f"The format should be one of {', '.join(FORMATS)}, but is {brief(format)}."
        )
    if not isinstance(batch_size, int) or not 1 <= batch_size <= 2**16:
        raise InputError(f"batch_size should be from 1 to 65536, but is {brief(batch_size)}.")
    target, (ending, packages) = Path(out).expanduser(), FORMATS[format]
    stored = RunFolder(run).read(checkpoint, ["policy"])
    for path in (target, _beside(target)):
        require_new(path)
    require_installed(f"--format {format}", *packages)
    is_league = stored.manifest.algorithm == "selfplay"
    if policy is not None:
        _check_choice(policy, EnvSpec.from_json(stored.manifest.spaces), is_league)
    agent = from_checkpoint(
        stored, take_models({}, models)[1], "cpu", policy=policy if is_league else None
    )
    from tfddpg.ops.devices import on_device
    from tfddpg.run.export.parts import parts_of

    parts = [part for part in parts_of(agent) if is_league or policy in (None, part.name)]
    with (
        on_device("cpu"),  # the check reloads the file, and a GPU's TF32 would fail its tolerance
        tempfile.TemporaryDirectory(prefix=".tfddpg-", dir=target.parent) as scratch,
    ):
        draft, facts = Path(scratch, target.name), {}
        if len(parts) > 1:
            draft.mkdir()
        for part in parts:
            name = as_file_name(part.name) or "policy"
            while len(parts) > 1 and (draft / f"{name}{ending}").exists():
                name += "_"
            path = draft / f"{name}{ending}" if len(parts) > 1 else draft
            facts[target.parent / path.relative_to(scratch)] = _write(
                agent, part, format, batch_size, path
            )
        for written in Path(scratch).iterdir():
            written.rename(target.parent / written.name)
    return facts


def _check_choice(policy: str, spec: EnvSpec, is_league: bool) -> None:
    if is_league and policy in (MIXTURE, AVERAGE):
        raise InputError(
            f"The {policy} is a draw among snapshots, not one network. Export each by its name: "
            "`tfddpg inspect` lists them with their shares."
        )
    agents = spec.players if spec.team and not spec.turns else []
    if not is_league and policy not in agents:
        has = f"its agents are {listed(agents)}" if agents else "it has one"
        raise InputError(
            f"This run has no policy {brief(policy)}: {has}.{suggestion(policy, agents)}"
        )


def _beside(path: Path) -> Path:
    return Path(f"{path}.json")


def _write(agent: TrainedAgent, part: "Part", kind: str, size: int, path: Path) -> dict[str, Any]:
    from tfddpg.ops.backend import tf
    from tfddpg.run.export.comparison import compare
    from tfddpg.run.export.formats import write_and_open
    from tfddpg.run.export.graph import Graph

    graph = Graph(part, size, search=kind == "savedmodel")
    outputs = (
        tf.function(graph, autograph=False).get_concrete_function(graph.inputs).structured_outputs
    )
    try:
        run = write_and_open(graph, kind, path)
    except Exception as error:  # each converter has failures of its own
        raise RunError(f"This policy cannot be written as {kind}: {str(error)[:600]}") from error
    facts = {
        "format": kind,
        "algorithm": agent.algorithm,
        "time_step": agent.time_step,
        "tfddpg": tfddpg.__version__,
        "action_repeat": agent.config.action_repeat,
        **({"agents": part.agents} if part.agents else {}),
        **({"search": graph.searches} if graph.searches or graph.network_only else {}),
        **graph.describe(outputs),
        "check": compare(agent, graph, run)._asdict(),
    }
    _beside(path).write_text(json.dumps(facts, indent=2) + "\n")
    return facts

"""`tfddpg.export`."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tfddpg
from tfddpg.algorithms.registry import config_class, make_policy
from tfddpg.core.errors import (
    InputError,
    RunError,
    brief,
    notice,
    require_ending,
    require_members,
    require_new,
)
from tfddpg.core.paths import quoted, shown, user_path
from tfddpg.core.spec import EnvSpec
from tfddpg.core.text import as_file_name
from tfddpg.envs.references import require_installed
from tfddpg.run.export.names import FORMATS, OF_THE_TASK
from tfddpg.run.own_code import take_models
from tfddpg.run.trained import TrainedAgent, from_checkpoint, read_policy
from tfddpg.storage.checkpoint import Checkpoint

if TYPE_CHECKING:
    from tfddpg.agents.policy import ExportPart


def export(
    run: str | os.PathLike[str],
    format: str,
    out: str | os.PathLike[str],
    *,
    checkpoint: str | int = "last",
    policy: str | None = None,
    batch_size: int | None = None,
    models: Mapping[str, Any] | None = None,
    algorithm: Any = None,
) -> dict[Path, dict[str, Any]]:
    """Write a run's policy as "savedmodel", "onnx" or "litert", with `OUT.json` beside it.

    Where there are several policies, `out` becomes a folder with a file for each. Nothing is kept
    unless every file acts as `predict` does.

    Args:
        policy: One agent of a team, or a member of a league.
        batch_size: The observations that one call takes. By default that is any number, but
            1 for LiteRT.
        models, algorithm: Your own, as for `load`.

    Returns:
        What each JSON file holds, by the path of the export that it describes.
    """
    if format not in FORMATS:
        raise InputError(
            f"The format should be one of {', '.join(FORMATS)}, but is {brief(format)}."
        )
    if batch_size is None:
        batch_size = 1 if format == "litert" else None
    elif type(batch_size) is not int or not 1 <= batch_size <= 2**16:
        raise InputError(f"batch_size should be from 1 to 65536, but is {brief(batch_size)}.")
    target, (ending, packages) = user_path(out), FORMATS[format]
    given = Path(out).expanduser()
    require_ending(target, f"the format {format}", *filter(None, [ending]))
    stored = read_policy(run, checkpoint, algorithm)
    for path in (given, _beside(given)):
        require_new(path)
    require_installed(f"--format {format}", *packages)
    agent, parts = _parts(stored, policy, models)
    from tfddpg.runtime.devices import on_device

    with (
        on_device("cpu"),  # the check reloads the file, and a GPU would round otherwise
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
            facts[given.parent / path.relative_to(scratch)] = _write(
                agent, part, format, batch_size, path
            )
        for written in Path(scratch).iterdir():
            written.rename(target.parent / written.name)
    if format == "savedmodel" and re.search(r"\[.+\]", str(target)):
        notice(
            f"TensorFlow takes the brackets in {target} for a pattern, and cannot load a model by "
            "that path. Move it, or change to its folder and load it as '.'."
        )
    return facts


def _parts(
    stored: Checkpoint, policy: str | None, models: Mapping[str, Any] | None
) -> tuple[TrainedAgent, list["ExportPart"]]:
    """The agent, and what is exported of it as a file each."""
    name = stored.manifest.algorithm
    config = config_class(name).layered(stored.manifest.config)
    if not config.exportable:
        raise InputError(f"{config.title} declares that its policy cannot be exported.")
    if policy is not None:
        config.check_export(policy, EnvSpec.from_json(stored.manifest.spaces))
    member, agents = (policy, None) if config.has_members else (None, policy)
    agent = from_checkpoint(stored, take_models({}, models)[1], "cpu", policy=member)
    agent.range_watch.is_on = False  # the check of a file makes its observations up
    made: Any = agent.policy
    require_members(made, ["export_parts"], "The policy")
    parts = made.export_parts(partial(make_policy, name, config=agent.config))
    return agent, [part for part in parts if agents in (None, part.name)]


def _beside(path: Path) -> Path:
    return Path(f"{path}.json")


def _write(
    agent: TrainedAgent, part: "ExportPart", kind: str, size: int | None, path: Path
) -> dict[str, Any]:
    from tfddpg.run.export.comparison import compare
    from tfddpg.run.export.formats import runtime_of, write
    from tfddpg.run.export.graph import Graph

    graph = Graph(part, size, kind == "savedmodel", agent.config.eval_mode != "greedy")
    tensors = graph.describe()
    try:
        write(graph, kind, path)
        run = runtime_of(kind, path)
    except Exception as error:  # each converter has failures of its own
        raise RunError(f"This policy cannot be written as {kind}: {str(error)[:600]}") from error
    learnt = agent.wrapper_statistics.items()
    if statistics := {name: x.tolist() for name, x in learnt if x.dtype != bool}:
        notice(
            "this export takes observations as the run's wrappers gave them. Their statistics are "
            "under wrapper_statistics in its JSON file."
        )
    if agent.config.shield:
        notice(
            "this policy was trained behind a shield, which the export lacks. Apply it yourself."
        )
    if getattr(agent.config, "eval_simulations", 0) != 0 and not graph.searches:
        notice(
            "this export holds the network alone, and evaluations search. To see what it scores, "
            f"run: tfddpg eval {quoted(shown(agent.dir))} --set eval_simulations=0"
        )
    facts = {
        "format": kind,
        "algorithm": agent.algorithm,
        "time_step": agent.time_step,
        "tfddpg": tfddpg.__version__,
        "action_repeat": agent.config.action_repeat,
        **{name: x for name, x in agent.config.to_json().items() if name in OF_THE_TASK and x},
        **({"wrapper_statistics": statistics} if statistics else {}),
        **({"agents": part.agents} if part.agents else {}),
        **({"search": graph.searches} if graph.searches or graph.network_only else {}),
        "batch_size": size,
        **({"one_at_a_time": True} if graph.loops else {}),
        **tensors,
        "check": compare(agent, graph, run)._asdict(),
    }
    _beside(path).write_text(json.dumps(facts, indent=2) + "\n")
    return facts

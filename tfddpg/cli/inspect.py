"""`tfddpg inspect`."""

import contextlib
import json

from tfddpg.algorithms.registry import stored_settings
from tfddpg.core.spec import EnvSpec
from tfddpg.storage.files import settled
from tfddpg.storage.manifest import DamagedError, read_manifest
from tfddpg.storage.run_folder import BEST, RunFolder


def inspect_run(run: str, as_json: bool) -> None:
    """Describe a run by the checkpoint that it would resume from."""
    folder = RunFolder(run)
    checkpoint = folder.newest()
    manifest, best = checkpoint.manifest, None
    config, settings = stored_settings(manifest.algorithm, manifest.config)
    spec = EnvSpec.from_json(manifest.spaces)
    with contextlib.suppress(DamagedError):
        kept = read_manifest(settled(folder.path / BEST))
        name = "mean_return" if config.scored_by == "return" else config.scored_by
        best = {"time_step": kept.time_step, name: kept.score and config.as_shown(kept.score)}
    facts = {
        "algorithm": manifest.algorithm,
        "env": manifest.env,
        "spaces": str(spec),
        "time_step": manifest.time_step,
        "action_repeat": config.action_repeat,
        "checkpoints": list(folder.checkpoints()),
        "best": best,
        "format_version": manifest.format_version,
        "versions": manifest.versions,
    }
    facts |= config.describe(spec, checkpoint.states["policy"])
    if as_json:
        print(json.dumps(facts | {"config": settings}))
        return
    for name, value in facts.items():
        print(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    print("config:")
    for name, value in settings.items():
        print(f"  {name}: {json.dumps(value, ensure_ascii=False)}")

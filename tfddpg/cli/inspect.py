"""`tfddpg inspect`."""

import contextlib
import json

from tfddpg.core.spec import EnvSpec
from tfddpg.storage.files import settled
from tfddpg.storage.manifest import DamagedError, read_manifest
from tfddpg.storage.run_folder import BEST, RunFolder


def inspect_run(run: str, as_json: bool) -> None:
    """Describe a run by the checkpoint that it would resume from."""
    folder = RunFolder(run)
    manifest, best = folder.newest().manifest, None
    with contextlib.suppress(DamagedError):
        kept = read_manifest(settled(folder.path / BEST))
        best = {"time_step": kept.time_step, "mean_return": kept.score}
    facts = {
        "algorithm": manifest.algorithm,
        "env": manifest.env,
        "spaces": str(EnvSpec.from_json(manifest.spaces)),
        "time_step": manifest.time_step,
        "checkpoints": list(folder.checkpoints()),
        "best": best,
        "format_version": manifest.format_version,
        "versions": manifest.versions,
    }
    if as_json:
        print(json.dumps(facts | {"config": manifest.config}))
        return
    for name, value in facts.items():
        print(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    print("config:")
    for name, value in manifest.config.items():
        print(f"  {name}: {json.dumps(value, ensure_ascii=False)}")

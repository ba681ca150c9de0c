"""Compares `preset=sb3`, and the entries of RL Zoo's files, with what Stable-Baselines3 uses.

It also stores the peer's defaults in `tests/stored/sb3-defaults.json`, for the tests.
"""

import json
import math
import subprocess
import sys
from pathlib import Path

from benchmarks import PEERS, ROOT
from benchmarks.harness.peers import peer_parser, peer_python
from tfddpg.algorithms.registry import config_class
from tfddpg.core.config_file import read_config
from tfddpg.ports.configs.zoo.entries import translate
from tfddpg.presets import settings_of
from tfddpg.run.settings import explicit_settings


def differences(algorithm: str, settings: dict, theirs: dict) -> list[str]:
    """The peer's values that these settings, over `preset=sb3`, do not give."""
    kind, explicit = config_class(algorithm), explicit_settings(algorithm, settings)
    asked = kind.layered(explicit)
    blocks = (
        settings_of(x, lambda c: c == f"policy={asked.policy}")
        for x in (kind.ported_preset, kind.sb3_preset)
    )
    config, found = kind.layered(*blocks, {"preset": "sb3"}, explicit), []
    for name, value in theirs.items():
        ours = getattr(config, name, "absent")
        ours = list(ours) if isinstance(ours, tuple) else ours
        close = type(value) is type(ours) is float and math.isclose(ours, value, rel_tol=1e-4)
        if ours != value and not close:
            found.append(f"{name} is {ours}, and there {value}")
    return found


def main() -> None:
    """Print what differs and what is lacking, and fail if anything differs."""
    parser = peer_parser(__doc__)
    parser.add_argument("zoo", type=Path, nargs="?", help="a folder of RL Zoo's .yml files")
    options = parser.parse_args()
    worker = [peer_python(options.peer_python), PEERS / "sb3_settings_worker.py"]
    defaults, wrong = json.loads(subprocess.check_output(worker)), {}
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(x)}" for key, x in defaults.items())
    (ROOT / "tests/stored/sb3-defaults.json").write_text(f"{{\n{lines}\n}}\n")
    for key, theirs in defaults.items():
        algorithm, policy = key.split()
        wrong[key] = differences(algorithm, {"preset": "sb3", "policy": policy}, theirs)
    print(f"Compared {sum(map(len, defaults.values()))} defaults of {len(defaults)} models.")
    entries = json.loads(subprocess.check_output([*worker, options.zoo])) if options.zoo else {}
    for key, theirs in entries.items():
        file, task = key.split()
        entry = read_config(options.zoo / file)[task]
        algorithm = entry.get("model_class", Path(file).stem)
        settings, lacks = translate(entry, algorithm, task)
        if lacks:
            print(f"{key} lacks: {' '.join(lacks)}")
        else:
            wrong[key] = differences(algorithm, settings, theirs)
    equal = sum(not wrong[key] for key in entries.keys() & wrong.keys())
    print(f"Of {len(entries)} entries, {equal} resolve to the peer's values.")
    sys.exit("\n".join(f"{key}: {x}" for key, own in wrong.items() for x in own) or 0)


if __name__ == "__main__":
    main()

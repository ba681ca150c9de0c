"""Usage: python -m benchmarks NAME [OPTIONS] [--store].

With --store, the results replace those in benchmarks/results and in docs/benchmarks.md.
"""

import ast
import os
import runpy
import sys
from pathlib import Path

from benchmarks import PEERS, ROOT
from benchmarks.harness.results import STORE


def benchmarks() -> dict[str, Path]:
    """The programs that a person starts, by name."""
    found = [*ROOT.glob("benchmarks/learning/*.py"), *ROOT.glob("benchmarks/speed/*.py")]
    return {
        path.stem: path
        for path in [*sorted(found), PEERS / "sb3_settings.py"]
        if "__main__" in path.read_text() and path.stem not in _STARTED_BY_OTHERS
    }


_STARTED_BY_OTHERS = "speed_limit", "time_to_score_picture"


def main() -> None:
    """Run the one that is named, or list them all."""
    known, name = benchmarks(), "".join(sys.argv[1:2])
    if name not in known:
        lines = [__doc__, ""]
        for each, path in known.items():
            summary = ast.get_docstring(ast.parse(path.read_text())).splitlines()[0]
            lines.append(f"{each:18} {summary}")
        print("\n".join(lines))
        sys.exit(0 if name in ("", "-h", "--help") else 2)
    # The peers' interpreters import this package, and tfddpg's built-in tasks.
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    del sys.argv[1]
    if "--store" in sys.argv:
        sys.argv.remove("--store")
        os.environ[STORE] = "1"
    module = f"benchmarks.{known[name].parent.name}.{name}"
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()

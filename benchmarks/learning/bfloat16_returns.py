"""Returns of the 256x256 networks of the speed benchmark, in float32 and in bfloat16.

The runs are short, so that a slower start would show. They are kept under --dir, so an interrupted
benchmark resumes.
"""

import sys

from benchmarks.harness.results import report
from benchmarks.harness.seeds import as_asked, spread
from tfddpg.runtime.devices import cpu_has_bfloat16

SETTINGS = (
    "--env Pendulum-v1 --steps 6000 --set preset=none --set net_arch=256,256 --set batch_size=256 "
    "--set learning_rate=1e-3 --set learning_starts=100 --set n_steps=1 --set layer_norm=false "
    "--set eval_every=0"
)
TASKS = {
    f"{algorithm}-{dtype}": (
        f"{algorithm} {SETTINGS} --set mixed_precision={dtype == 'bfloat16'}",
        ["--episodes 100"],
    )
    for algorithm in ("ddpg", "td3", "sac")
    for dtype in ("float32", "bfloat16")
}

if __name__ == "__main__":
    if not cpu_has_bfloat16():
        sys.exit("This processor has no bfloat16, so both kinds of run would be the same.")
    rows: dict[str, dict[str, str]] = {}
    for name, seeds in as_asked(TASKS, __doc__).items():
        algorithm, dtype = name.split("-")
        row = rows.setdefault(algorithm, {"algorithm": algorithm})
        row[dtype] = spread([score["mean_return"] for (score,) in seeds])
    for row in rows.values():
        report("bfloat16_returns", row)

"""Breaks each loss on purpose, and checks that a test notices: `python -m tests.mutations`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
#: The algorithm, a piece of its `losses.py`, what replaces it, and the tests that must notice.
MUTATIONS = [
    ("ddpg", "batch.discount * next_value", "next_value", "test_ddpg.py -k finite"),
    ("ddpg", "tf.square(error), batch.weight", "tf.square(error), 1.0", "test_ddpg.py -k finite"),
    ("ddpg", "Loss(-weighted_mean", "Loss(weighted_mean", "test_ddpg.py -k finite"),
    ("td3", "tf.reduce_min", "tf.reduce_max", "test_td3_and_sac.py -k equal"),
    ("sac", "(q + alpha * entropy)\n", "q\n", "test_td3_and_sac.py -k equal"),
    ("sac", "loss = 0.5 * ", "loss = ", "test_td3_and_sac.py -k equal"),
    ("sac", "(q + alpha * entropy, ", "(q - alpha * entropy, ", "test_td3_and_sac.py -k equal"),
    ("sac", "entropy - target", "target - entropy", "test_td3_and_sac.py -k equal"),
    ("ppo", "each -= ent_coef", "each += ent_coef", "test_sb3_configs.py -k weights_in"),
    ("ppo", "old.value + old.advantage", "old.value + advantage", "test_ppo.py -k baselines"),
    ("mappo", "tf.maximum(loss, ", "tf.minimum(loss, ", "test_mappo.py -k value_loss"),
    ("mappo", 'log_p - old["log_p"]', 'old["log_p"] - log_p', "test_mappo.py -k bounds_the_ratio"),
    ("maddpg", "flags(later, name, ALIVE) * ", "", "test_maddpg.py -k the_dead"),
    ("maddpg", "if delta else tf.square", "if delta else tf.abs", "test_maddpg.py -k one_update"),
    ("maddpg", "{name: -q for", "{name: q for", "test_maddpg.py -k one_update"),
    ("muzero", "window.discount * later", "later", "test_muzero.py -k target_network"),
    ("muzero", "halve_gradient(states[-1]) if", "states[-1] if", "test_muzero.py -k papers"),
    ("alphazero", "0.0, gamma * trust", "0.0, trust", "test_alphazero.py -k targets"),
    ("alphazero", "vf_coef * value", "value", "test_alphazero.py -k papers"),
]


def is_noticed(algorithm, old, new, tests):
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("tfddpg", "tests"):
            shutil.copytree(ROOT / folder, Path(scratch, folder))
        shutil.copy(ROOT / "pyproject.toml", scratch)
        path = Path(scratch, "tfddpg", "algorithms", algorithm, "losses.py")
        assert path.read_text().count(old) == 1, f"{path.name} of {algorithm} has changed: {old}"
        path.write_text(path.read_text().replace(old, new))
        command = [sys.executable, "-m", "pytest", "-x", *f"tests/algorithms/{tests}".split()]
        environment = os.environ | {"PYTHONPATH": scratch}
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    return done.returncode == pytest.ExitCode.TESTS_FAILED and "assert" in done.stdout.lower()


if __name__ == "__main__":
    missed = 0
    for mutation in MUTATIONS:
        noticed = is_noticed(*mutation)
        missed += not noticed
        print(
            f"{'noticed' if noticed else 'MISSED '} {mutation[0]}: {mutation[1].strip()}",
            flush=True,
        )
    sys.exit(bool(missed))

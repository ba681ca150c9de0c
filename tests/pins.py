"""Checks that a change leaves learning as it was: `python -m tests.pins COMMIT [CASE ...]`.

It trains short runs with the code of that commit and with the working tree, and compares every
tensor of their checkpoints bit for bit. Bits depend on the processor, so nothing is kept in git.
The runs of a commit stay under `--dir`, and are used again.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SMALL = {"net_arch": [16, 16], "preset": "none", "eval_every": 0, "progress": False}
REPLAY = {"batch_size": 16, "learning_starts": 40, "train_freq": 4, "num_envs": 2, "steps": 160}
ROLLOUTS = {"batch_size": 16, "n_steps": 16, "n_epochs": 2, "num_envs": 2, "steps": 96}
SCALED = {"normalize_observations": True, "normalize_rewards": True}
PIXELS = {"resize": [20, 20], "features_dim": 8, "conv_layers": [[4, 4, 2], [4, 3, 2]]}
SEARCH = REPLAY | {"num_simulations": 4, "state_size": 8, "unroll_steps": 2, "gradient_steps": 2}
LEAGUE = {"pool_size": 2, "snapshot_every": 32}
KERAS = {"encoder": f"{__file__}:encoder"}
PENALTIES = {"action_penalty": 0.1, "critic_weight_decay": 0.01, "max_grad_norm": 0.5}
TWINS = {"n_critics": 2, "policy_delay": 2, "target_policy_noise": 0.2}

CASES = {
    "ddpg": ("Pendulum-v1", REPLAY | SCALED | PENALTIES | {"noise": "ou"}),
    "ddpg-pixels": ("PixelReach-v0", REPLAY | PIXELS | {"random_shift": 1}),
    "ddpg-keras": ("Pendulum-v1", REPLAY | KERAS | {"share_encoder": False}),
    "td3-tensor": ("TFPendulum-v0", REPLAY | {"prioritized_replay": True, "lr_schedule": "linear"}),
    "sac": ("Pendulum-v1", REPLAY | {"target_update_interval": 2}),
    "sac-sde": ("Pendulum-v1", REPLAY | {"use_sde": True, "learn_ent_coef": False}),
    "sac-discrete": ("CartPole-v1", REPLAY),
    "ppo": ("CartPole-v1", ROLLOUTS | SCALED | {"ent_coef": 0.01, "clip_schedule": "linear"}),
    "ppo-tensor": ("TFPendulum-v0", ROLLOUTS | {"target_kl": 1e-4, "clip_range_vf": 0.2}),
    "ppo-sde": ("Pendulum-v1", ROLLOUTS | {"use_sde": True, "squash_output": True}),
    "ppo-recurrent": ("CartPole-v1", ROLLOUTS | {"recurrent": True, "gru_size": 8}),
    "ppo-pixels": ("PixelReach-v0", ROLLOUTS | PIXELS | {"share_encoder": False}),
    "maddpg": ("TFSpread-v0", REPLAY | SCALED),
    "maddpg-twins": ("Rally-v0", REPLAY | TWINS | {"share_policy": True, "huber_delta": 1.0}),
    "mappo": ("TFSpread-v0", ROLLOUTS | {"value_norm": "popart", "lr_schedule": "linear"}),
    "mappo-whole": ("Households-v0", ROLLOUTS | {"batch_size": 32, "penalty_factor": 0.1}),
    "mappo-recurrent": ("Rally-v0", ROLLOUTS | {"recurrent": True, "share_policy": True}),
    "muzero": ("CartPole-v1", SEARCH | {"reanalyse": 1.0, "prioritized_replay": True}),
    "muzero-game": ("TFTicTacToe-v0", SEARCH | {"consistency_coef": 1.0, "bootstrap": "search"}),
    "selfplay": ("KuhnPoker-v0", ROLLOUTS | LEAGUE | {"wolf": 0.5}),
    "selfplay-sac": ("MatchingPennies-v0", REPLAY | LEAGUE | {"learner": "sac", "wolf": 0.5}),
    "selfplay-mappo": ("BattlefieldSym-v0", ROLLOUTS | LEAGUE | {"learner": "mappo"}),
}


def encoder():
    import keras

    return keras.Sequential([keras.layers.Dense(8), keras.layers.Dropout(0.5)])


def train_cases(home, names):
    """Runs in a process of its own, whose `tfddpg` is that of either tree."""
    import tfddpg

    for name in names:
        (env, settings), draft = CASES[name], home / f"{name}.partial"
        shutil.rmtree(draft, ignore_errors=True)
        tfddpg.train(name.partition("-")[0], env, dir=draft, config=SMALL | settings)
        draft.rename(home / name)


def record(tree, home, names):
    home.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in names if not (home / name).exists()]:
        program = "import runpy, sys, pathlib; runpy.run_path(sys.argv[1])['train_cases']"
        program += "(pathlib.Path(sys.argv[2]), sys.argv[3:])"
        command = [sys.executable, "-c", program, __file__, home, *missing]
        subprocess.run(command, cwd=tree, env=os.environ | {"PYTHONPATH": str(tree)}, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--dir", type=Path, default=ROOT / "models_benchmark" / "pins")
    options = parser.parse_args()
    git = ["git", "-C", ROOT]
    commit = subprocess.check_output([*git, "rev-parse", options.commit], text=True).strip()
    old, new = (options.dir.absolute() / name for name in (commit, "working-tree"))
    archive = subprocess.check_output([*git, "archive", commit, "tfddpg"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as tree:
        tree.extractall(old / "code", filter="data")
    record(old / "code", old, options.cases)
    shutil.rmtree(new, ignore_errors=True)
    record(ROOT, new, options.cases)

    from tests.helpers import differences

    changed = {name: differences(old / name, new / name) for name in options.cases}
    for name, tensors in changed.items():
        print(f"{name}: {f'{len(tensors)} tensors differ, as {tensors[0]}' if tensors else 'same'}")
    sys.exit(any(changed.values()))


if __name__ == "__main__":
    main()

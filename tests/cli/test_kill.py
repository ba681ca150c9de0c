"""Real processes, really killed."""

import random
import signal
import time
from pathlib import Path

import pytest

from tests.helpers import curves, differences, start, wait_for
from tfddpg.storage.run_folder import RunFolder

COMMAND = ["train", "ddpg", "--checkpoint-every", 50, "--eval-every", 400]
for assignment in (
    *("learning_starts=100", "net_arch=16,16", "batch_size=16", "log_every=20", "eval_episodes=1"),
    *("noise=ou", "normalize_observations=true", "normalize_rewards=true", "buffer_size=700"),
):
    COMMAND += ["--set", assignment]


def begin(folder, steps=1_000_000):
    return start(*COMMAND, "--dir", folder, "--steps", steps, optimised=True)


def newest(folder):
    return max(RunFolder(folder).checkpoints(), default=-1)


@pytest.mark.extended
def test_a_run_killed_at_random_and_in_mid_save_ends_with_the_same_bits():
    rng, run = random.Random(0), Path("killed")

    def saving():
        return any(run.glob(f".tfddpg-tmp-ddpg-{newest(run) + 50}/*"))

    for way in ("any moment", "mid-save", "SIGTERM", "SIGINT"):
        goal, process = newest(run) + rng.randrange(100, 200), begin(run)
        wait_for(process, lambda goal=goal: newest(run) >= goal)
        if way == "mid-save":
            while True:  # frozen, it cannot finish the save between the look and the kill
                wait_for(process, saving)
                process.send_signal(signal.SIGSTOP)
                time.sleep(0.05)
                if saving():
                    break
                process.send_signal(signal.SIGCONT)
        else:
            time.sleep(rng.uniform(0, 0.04))
        process.send_signal(getattr(signal, way, signal.SIGKILL))
        out, _ = process.communicate()
        assert process.returncode == {"SIGTERM": 143, "SIGINT": 130}.get(way, -signal.SIGKILL)
        assert (f"Stopped at step {newest(run):,}" in out) == way.startswith("SIG")

    steps = (newest(run) // 400 + 2) * 400
    for process in (begin(run, steps), begin("unbroken", steps)):
        error = process.communicate()[1]
        assert process.returncode == 0, error
    assert differences("unbroken", run) == []
    killed, whole = curves(run), curves("unbroken")
    for tag in ("reward", "eval/mean_return"):
        assert [value for _, value in killed[tag]] == pytest.approx(
            [v for _, v in whole[tag]], abs=0
        )
    assert [step for step, _ in killed["loss/critic"]] == list(range(100, steps + 1, 20))

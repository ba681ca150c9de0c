"""The fault campaign: python -m tests.faults.campaign [ALGORITHM ...]

Each algorithm has one run, which meets one fault after another and is resumed by a new process
after each. Every checkpoint that a fault leaves must have the bits that an unbroken run has at that
step, and every failure must be a clear error.
"""

import argparse
import ctypes
import hashlib
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

from tests.conformance.suite import probe
from tests.helpers import curves, stored, train
from tests.probes import Walk
from tfddpg import InputError, RunError
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.storage.run_folder import RunFolder

DAMAGES = "cut short", "flipped", "missing"
#: What the process must say as it ends. None is a process that was killed, or came to no harm.
FAULTS = {
    "SIGKILL in training": None,
    "SIGKILL in start-up": None,
    "SIGTERM": "SystemExit: 143",
    "a full disk": "cannot write to",
    "a folder that turns read-only": "cannot write to",
    "a read-only folder": "write to",
    "an environment that raises": "The last good checkpoint is",
    "an environment that hangs": "gave no answer in 2 s",
    "a subprocess that dies": "died with exit code -9",
    "a subprocess that hangs": "gave no answer in 2 s",
    "a moved folder": None,
    "a copied folder": None,
    **{f"a file {damage}": None for damage in DAMAGES},
}
REPEATS = {"SIGKILL in training": 6, "SIGKILL in start-up": 2, "a full disk": 3}
REPEATS |= {f"a file {damage}": 2 for damage in DAMAGES}
#: These also keep a best policy. For the others, evaluating would add a compilation to each fault.
EVALUATED = "ddpg", "td3", "sac", "ppo"


class Fragile(Walk):
    fault = None

    def step(self, action):
        if Fragile.fault == "an environment that raises":
            raise ZeroDivisionError("the simulator broke")
        if Fragile.fault == "an environment that hangs":
            time.sleep(3600)
        return super().step(action)


def newest(folder):
    """The step and the digest of the newest whole checkpoint."""
    with redirect_stderr(StringIO()):
        tensors, step = stored(folder), RunFolder(folder).newest().manifest.time_step
    data = b"".join(name.encode() + tensors[name].tobytes() for name in sorted(tensors))
    return step, hashlib.sha256(data).hexdigest()


def damage(file, how, rng):
    data = bytearray(file.read_bytes())
    place = rng.randrange(len(data) - 1)
    data[place] ^= 1 << rng.randrange(8)
    if how == "missing":
        file.unlink()
    else:
        file.write_bytes(data[:place] if how == "cut short" else data)


def permit(folder, writing):
    for path in [folder, *folder.rglob("*")]:
        path.chmod((0o555 if path.is_dir() else 0o444) | 0o200 * writing)


def give_up_privileges():
    """Root could otherwise write to a read-only folder."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0


def strike(fault, folder, rng):
    """Inside the training process. False lets the run end in peace."""
    Fragile.fault = fault
    if fault.startswith("SIG"):
        number = signal.SIGTERM if fault == "SIGTERM" else signal.SIGKILL
        threading.Timer(rng.uniform(0, 0.08), os.kill, [os.getpid(), number]).start()
    elif fault == "a full disk":  # writes fail past a size, from the log's to the largest part's
        sizes = [path.stat().st_size for path in folder.glob("*-*/*")]
        limit = rng.randrange(max(sizes))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    elif fault == "a folder that turns read-only":
        permit(folder, False)
    elif "subprocess" in fault:
        victim = rng.choice(multiprocessing.active_children())
        os.kill(victim.pid, signal.SIGKILL if "dies" in fault else signal.SIGSTOP)
    return "environment" in fault or fault.startswith("SIG") or FAULTS[fault] is not None


def in_a_process(algorithm, folder, callback, fault="", seconds=300):
    """Train, and give the exit status and what was raised."""
    ours, theirs = multiprocessing.Pipe()
    settings = {"num_envs": 4, "normalize_observations": True, "checkpoint_every": 1}
    settings |= {config_class(algorithm).rollout_setting: 32, "log_every": 1}
    settings |= {"subprocesses": 2 * ("subprocess" in fault)}
    settings |= {"step_timeout": 2 if "hangs" in fault else 600}
    if "buffer_size" in config_class(algorithm).model_fields:
        settings["buffer_size"] = 1000  # so that chunks are dropped too
    if algorithm in EVALUATED:
        settings |= {"eval_every": 1, "eval_episodes": 1}

    def work():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        give_up_privileges()
        try:
            train(probe(Fragile, algorithm), folder, 100_000, algorithm, callback, **settings)
        except (InputError, RunError, ZeroDivisionError, SystemExit) as error:
            theirs.send("".join(traceback.format_exception_only(error)))
        except Exception:
            theirs.send("an unclear error")
            traceback.print_exc(file=sys.stdout)

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode, ours.recv() if ours.poll() else None


def suffer(algorithm, folder, fault, rng):
    """Resume the run, and let it meet the fault after two new checkpoints. Gives its folder."""
    steps, seconds, seed = list(RunFolder(folder).checkpoints()), 300, rng.random()
    if fault.startswith("a file"):
        files = sorted(RunFolder(folder).checkpoints()[steps.pop()].iterdir())
        damage(rng.choice(files), fault.removeprefix("a file "), rng)
    elif fault in ("a moved folder", "a copied folder"):
        move = shutil.move if "moved" in fault else shutil.copytree
        folder = Path(move(folder, folder.with_name(f"{seed} é")))
    elif fault == "a read-only folder":
        permit(folder, False)
    elif fault == "SIGKILL in start-up":
        seconds = rng.uniform(0, 1.5)
    iterations = []

    def callback(progress):
        iterations.append(progress.time_step)
        return len(iterations) != 2 or strike(fault, folder, random.Random(seed))

    status, said = in_a_process(algorithm, folder, callback, fault, seconds)
    permit(folder, True)
    expected = FAULTS[fault]
    assert expected in (said or "") if expected else said is None, (fault, said)
    assert status == (-signal.SIGKILL if "SIGKILL" in fault else 0), (fault, status)
    gained = fault not in ("SIGKILL in start-up", "a read-only folder")
    assert newest(folder)[0] >= steps[-1] + 256 * gained, f"{fault} lost steps"
    if algorithm in EVALUATED:
        assert RunFolder(folder).read("best").states["policy"].arrays
    return folder


def damage_every_file(folder, rng):
    """With each file of the newest checkpoint damaged in each way, the one before must be read."""
    checkpoints, whole, count = RunFolder(folder).checkpoints(), newest(folder), 0
    *_, before, last = checkpoints
    for file in sorted(checkpoints[last].iterdir()):
        for how in DAMAGES:
            data = file.read_bytes()
            damage(file, how, rng)
            found = newest(folder)
            assert found[0] == before or (found == whole and file.suffix == ".json"), (file, how)
            file.write_bytes(data)
            count += 1
    return count


def campaign(algorithm, home, repeats=REPEATS, seed=0):
    """The count of each fault. It raises AssertionError at the first outcome that is wrong."""
    rng, folder = random.Random(f"{algorithm} {seed}"), home / "run"
    faults = [fault for fault in FAULTS for _ in range(repeats.get(fault, 1))]
    rng.shuffle(faults)
    assert in_a_process(algorithm, folder, lambda p: p.time_step < 256) == (0, None)
    left = []
    for fault in faults:
        folder = suffer(algorithm, folder, fault, rng)
        left.append((fault, *newest(folder)))
    end, unbroken, notes = left[-1][1] + 256, home / "unbroken", home / "digests"
    assert in_a_process(algorithm, folder, lambda p: p.time_step < end) == (0, None)
    left.append(("the last resume", *newest(folder)))

    def note(progress):
        with notes.open("a") as file:
            print(json.dumps(newest(unbroken)), file=file)
        return progress.time_step < end

    assert in_a_process(algorithm, unbroken, note) == (0, None)
    digests = dict(map(json.loads, notes.read_text().splitlines()))
    for fault, step, digest in left:
        assert digest == digests[step], f"after {fault}, step {step} has other bits"
    assert curves(folder)["reward"] == curves(unbroken)["reward"]
    return Counter(faults) + Counter(
        {"files damaged and only read": damage_every_file(folder, rng)}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(ALGORITHMS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--once", action="store_true", help="each fault only once")
    options, total = parser.parse_args(), Counter()
    os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
    from tfddpg.data import ring
    from tfddpg.runtime import backend  # noqa: F401  (once, for all the processes that are forked)

    ring.CHUNK_BYTES = 8192  # so that these short runs write chunks

    for algorithm in options.algorithms:
        with tempfile.TemporaryDirectory() as home:
            found = campaign(algorithm, Path(home), {} if options.once else REPEATS, options.seed)
        print(f"{algorithm}: {found.total()} faults, nothing lost", flush=True)
        total += found
    for fault, count in sorted(total.items()):
        print(f"{count:5}  {fault}")


if __name__ == "__main__":
    main()

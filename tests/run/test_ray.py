"""Ray workers, on a real Ray of two nodes on loopback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import acts, in_tiers, probe
from tests.helpers import ENVIRONMENT, ROOT, curves, differences, start, stored, train, wait_for
from tests.probes import Choice, Doors, Faulty, Walk
from tfddpg import InputError, RunError
from tfddpg.algorithms.registry import config_class
from tfddpg.core.seeding import Share
from tfddpg.run.remote import loopback
from tfddpg.storage.run_folder import RunFolder

extended = pytest.mark.extended


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    node = {"num_cpus": 2, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    node |= loopback.LOCAL_NODE
    with loopback.self_contained():
        from ray.cluster_utils import Cluster

        before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell's & leaves it
        nodes = Cluster(initialize_head=True, head_node_args=node)
        try:
            nodes.add_node(**node)
            signal.signal(signal.SIGINT, before)
            yield nodes.address
        finally:
            nodes.shutdown()


class Mortal(Choice):
    """Notes its node. The first to find the file `fate` has its process do what that says."""

    def reset(self, **options):
        if "RAY_JOB_ID" in os.environ and not hasattr(self, "t"):
            import ray

            Path(f"node-{ray.get_runtime_context().get_node_id()}").touch()
        return super().reset(**options)

    def step(self, action):
        try:
            fate = Path("fate").rename(f"fate-{os.getpid()}").read_text()
        except FileNotFoundError:
            return super().step(action)
        if fate != "sleep":
            os.kill(os.getpid(), getattr(signal, fate))
        time.sleep(3600)
        return None


def on(address, algorithm, env, folder, steps, callback=None, **settings):
    preset = config_class(algorithm).probe_preset
    config = {**preset, "eval_every": 0, "progress": False, "workers": 2} | settings
    return tfddpg.train(
        algorithm, env, steps=steps, dir=folder, config=config, callback=callback,
        ray_address=address,
    )  # fmt: skip


def test_the_noise_of_two_workers_never_overlaps():
    first, second = Share(), Share()
    first.envs, second.envs = range(3), range(3, 6)
    assert [*first.rows(3), *second.rows(3)] == list(range(6))
    for count in (2, 7, 9, 32):
        assert not set(first.rows(count)) & set(second.rows(count))


@extended
@pytest.mark.exhaustive
def test_workers_that_die_hang_or_freeze_are_replaced_and_the_run_keeps_its_bits(address, capfd):
    fates = ["SIGKILL", "sleep", "SIGSTOP"]

    def doom(progress):
        if fates and progress.time_step > 1000 and not Path("fate").exists():
            Path("draft").write_text(fates.pop())
            Path("draft").rename("fate")

    settings = {"num_envs": 4, "step_timeout": 6}
    agent = on(address, "ppo", Mortal, "struck", 3000, doom, **settings)
    said = capfd.readouterr().err
    assert said.count("died. Another") == 1 and said.count("gave no answer") >= 2
    assert len(list(Path().glob("node-*"))) == 2
    assert (acts(agent, np.array([[-1.0], [1.0]])).ravel() * [-1, 1] > 0.5).all()
    on(address, "ppo", Mortal, "whole", 3000, **settings)
    assert differences("struck", "whole") == []


@extended
@pytest.mark.parametrize("algorithm", in_tiers(extended="ddpg", offline=False))
def test_a_run_moves_between_workers_and_one_process(algorithm, address, capfd):
    """Batches of other sizes round otherwise, so it is the same run only to a tolerance."""
    env = probe(Walk, algorithm)
    settings = {"num_envs": 5, "frame_stack": 2, "normalize_observations": True, "log_info": ["t"]}
    for folder in ("mixed", "local"):
        train(env, folder, 100, algorithm, **settings)
    steps = 2 * RunFolder("mixed").newest().manifest.time_step + 100
    on(address, algorithm, env, "mixed", steps, **settings)
    train(env, "local", steps, algorithm, **settings)
    assert "did not repeat" not in capfd.readouterr().err
    mixed, local = stored("mixed"), stored("local")
    assert mixed.keys() == local.keys() and curves("mixed")["info/t"][-1][0] >= steps - 20
    for name in local if algorithm != "selfplay" else ():  # a league's noise follows its batches
        if name.startswith(("policy", "collector/env/action", "collector/env/length")):
            assert mixed[name] == pytest.approx(local[name], abs=2e-3), name
    assert train(env, "mixed", steps + 200, algorithm, workers=0).time_step >= steps + 200
    assert "did not repeat" not in capfd.readouterr().err


@extended
@pytest.mark.parametrize(
    ("algorithm", "env"), [("muzero", "TFTicTacToe-v0"), ("selfplay", "KuhnPoker-v0")]
)
@pytest.mark.exhaustive
def test_games_in_tensorflow_resume_on_workers_bit_for_bit(algorithm, env, address):
    settings = {"num_envs": 4, "preset": "none"}
    on(address, algorithm, env, "broken", 1200, lambda p: p.time_step < 600, **settings)
    for folder in ("broken", "whole"):
        on(address, algorithm, env, folder, 1200, **settings)
    assert differences("broken", "whole") == []


@extended
def test_errors_masks_and_a_cluster_that_is_too_small_reach_the_user(address):
    with pytest.raises(InputError, match="5 workers need as many CPUs, but the Ray cluster has 4"):
        on(address, "ppo", Walk, "small", 100, workers=5, num_envs=5)
    with pytest.raises(RunError, match=r"(?s)worker 0 raised.*the simulator broke.*last good"):
        on(address, "ppo", partial(Faulty, "raise"), "raising", 500, workers=1)
    assert on(address, "ppo", Doors, "masked", 100, workers=1).policy.masked


@extended
@pytest.mark.exhaustive
def test_seeds_spread_over_a_cluster(address):
    command = "train ppo --steps 300 --seeds 0-1 --dir runs --eval-every 0 --ray-address"
    process = start(*command.split(), address)
    errors = process.communicate(timeout=600)[1]
    assert process.returncode == 0, errors
    assert [RunFolder(f"runs/seed{s}").newest().manifest.config["seed"] for s in (0, 1)] == [0, 1]


@extended
@pytest.mark.exhaustive
def test_trials_run_on_a_cluster(address):
    command = "tune ppo --steps 300 --trials 2 --fresh-seeds 0 --dir study --set eval_episodes=1"
    process = start(*command.split(), "--ray-address", address)
    said, errors = process.communicate(timeout=600)
    assert process.returncode == 0 and "fail" not in said, errors
    assert all(RunFolder(f"study/trials/{n}").newest().manifest.time_step >= 300 for n in (0, 1))


@extended
def test_a_local_ray_listens_on_loopback_alone_and_ends_with_the_run():
    import psutil

    command = "train ppo --steps 1e7 --workers 2 --dir run --checkpoint-every 100 --eval-every 0"
    process = start(*command.split())
    wait_for(process, lambda: max(RunFolder("run").checkpoints(), default=0))
    family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
    sockets = []
    for member in family:
        with suppress(psutil.NoSuchProcess):
            sockets += [x for x in member.net_connections() if x.status == "LISTEN"]
    process.terminate()
    assert "Stopped at step" in process.communicate()[0] and process.returncode == 143
    assert {x.laddr.ip.removeprefix("::ffff:") for x in sockets} == {"127.0.0.1"}
    assert all(p.status() == "zombie" for p in psutil.wait_procs(family[1:], 60)[1])


#: Every Python process of the cluster loads this. It notes, and stops, what would leave loopback.
WATCHMAN = """
import os, sys

def watch(event, arguments):
    address = {"socket.connect": 1, "socket.sendto": 1, "socket.getaddrinfo": 0}.get(event)
    host = None if address is None else arguments[address]
    if isinstance(host, tuple):
        host = host[0]
    elif event != "socket.getaddrinfo":
        return
    if host not in (None, "", "127.0.0.1", "localhost", "::1"):
        with open(os.environ["CONTACTS"], "a") as file:
            print(host, file=file)
        raise ConnectionRefusedError(host)

sys.addaudithook(watch)
"""
A_SHORT_STAY = """
import os, psutil, ray, time
from tfddpg.run.remote.cluster import connected

with connected(None) as ray:
    assert ray.get(ray.remote(lambda: os.environ["HOME"]).remote()) == os.environ["HOME"]
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    time.sleep(3)
    assert not any("dashboard.py" in " ".join(p.cmdline()) for p in psutil.Process().children())
assert "RAY_AUTH_TOKEN" not in os.environ
"""


def watched(program, folder):
    """The hosts that a program and its children tried to reach, and the files in their home."""
    (home := folder / "home").mkdir()
    (folder / "sitecustomize.py").write_text(WATCHMAN)
    (contacts := folder / "contacts").touch()
    own = {"HOME": str(home), "CONTACTS": str(contacts), "PYTHONPATH": f"{folder}:{ROOT}"}
    clean = {name: x for name, x in ENVIRONMENT.items() if not name.startswith("RAY_")}
    done = subprocess.run([sys.executable, "-c", program], env=clean | own, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return set(contacts.read_text().split()), list(home.iterdir())


def test_a_local_ray_contacts_only_loopback_and_leaves_the_home_alone(tmp_path):
    assert watched(A_SHORT_STAY, tmp_path) == (set(), [])


def test_the_server_that_we_leave_out_would_ask_the_clouds(monkeypatch, tmp_path):
    """If a later Ray stops doing so, `self_contained` can go. The request is mocked."""
    from ray._common.usage import usage_lib

    asked = []

    def refuse(url, **_):
        asked.append(url)
        raise usage_lib.requests.exceptions.ConnectionError

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setattr(usage_lib.requests, "get", refuse)
    usage_lib.get_cluster_config_to_report(str(tmp_path / "ray_bootstrap_config.yaml"))
    assert any("metadata" in url for url in asked)


def test_the_watchman_sees_a_contact(tmp_path):
    """The event is raised by hand, so nothing is sent."""
    program = "import sys, contextlib\nwith contextlib.suppress(OSError):\n"
    program += "    sys.audit('socket.connect', None, ('example.invalid', 80))"
    assert watched(program, tmp_path)[0] == {"example.invalid"}


def test_bad_input_is_refused_before_ray_starts():
    for env, settings, said in [
        (Walk, {"workers": 3, "num_envs": 2}, "workers=3 needs at least that many"),
        (Walk(), {"workers": 1}, "needs an id or a function"),
        (Walk, {"workers": 0}, "--ray-address is for --workers"),
    ]:
        with pytest.raises(InputError, match=said):
            on("127.0.0.1:1", "ppo", env, "run", 100, **settings)


@extended
def test_stopped_seeds_on_a_cluster_save_first(address):
    command = "train ppo --steps 1e9 --seeds 0 --dir runs --eval-every 0 --checkpoint-every 0"
    process = start(*command.split(), "--ray-address", address)
    wait_for(process, lambda: Path("runs/seed0/log").is_dir() and "reward" in curves("runs/seed0"))
    process.send_signal(signal.SIGTERM)
    errors = process.communicate(timeout=200)[1]
    assert process.returncode == 143 and max(RunFolder("runs/seed0").checkpoints()) > 0, errors

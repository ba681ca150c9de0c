"""XLA gets the flags for a GPU on every route. It writes what it got beside each dumped program."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ENVIRONMENT, ROOT

USERS_OWN = "--xla_disable_hlo_passes=their-pass --xla_gpu_graph_min_graph_size=3"
SMALL = "--steps 20 --eval-every 0 --set learning_starts=10 --set net_arch=4"
COMPILED_BEFORE = """
import os, shutil, tensorflow as tf
tf.function(lambda x: 2 * x, jit_compile=True)(tf.ones(3))
shutil.rmtree("dump")
before = os.environ["XLA_FLAGS"]
import tfddpg
tfddpg.MADDPG(2, 1, dir="team").act([[[0.0, 0.0]], [[0.0, 0.0]]])
assert os.environ["XLA_FLAGS"] == before
"""
LOADED = f"""
import tfddpg
agent = tfddpg.load({str(ROOT / "tests/stored/maddpg-format2")!r})
agent.predict(dict(player_0=[0.5], player_1=[0.5]))
"""
SEARCHED = """
import numpy as np
from tfddpg.search import Search
step = lambda x, _: (x, x[:, 0], x[:, 0], x, x[:, 0])
Search(lambda x: (x, x, x[:, 0]), step, num_simulations=1)(np.zeros((1, 2), np.float32))
"""
ROUTES = {
    "command": ["-m", "tfddpg", "train", "ddpg", *SMALL.split()],
    "seeds": ["-m", "tfddpg", "train", "ddpg", *SMALL.split(), "--seeds", "0-1", "--jobs", "2"],
    "class": ["-c", "import tfddpg; tfddpg.ActorNetwork(2, 0, 1).action([0, 0])"],
    "load": ["-c", LOADED],
    "search": ["-c", SEARCHED],
}


def options_of_each_program(arguments, own=""):
    flags = f"{ENVIRONMENT['XLA_FLAGS']} --xla_dump_to={Path('dump').absolute()} {own}"
    environment = ENVIRONMENT | {"XLA_FLAGS": flags, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    found = [path.read_text() for path in Path("dump").glob("*.debug_options")]
    assert found
    return found


@pytest.mark.extended
@pytest.mark.parametrize("route", ROUTES)
def test_the_faulty_pass_is_off_and_cuda_graphs_are_on(route):
    for options in options_of_each_program(ROUTES[route]):
        assert 'xla_disable_hlo_passes: "triton-softmax-rewriter"' in options
        assert "xla_gpu_enable_command_buffer: WHILE" in options
        assert "xla_gpu_graph_min_graph_size: 1" in options


def test_a_program_that_compiled_before_gets_them_too_and_keeps_its_own_flags():
    for options in options_of_each_program(["-c", COMPILED_BEFORE], USERS_OWN):
        assert 'xla_disable_hlo_passes: "triton-softmax-rewriter"' in options
        assert 'xla_disable_hlo_passes: "their-pass"' in options
        assert "xla_gpu_graph_min_graph_size: 3" in options


def test_a_build_that_hides_the_parser_is_refused_beside_a_gpu(monkeypatch):
    from tfddpg import InputError
    from tfddpg.runtime import xla_flags

    monkeypatch.setattr(xla_flags, "_PARSER", "no_such_function")
    xla_flags.apply_gpu_flags()
    monkeypatch.setattr(xla_flags.tf.config, "get_visible_devices", lambda _: ["a GPU"])
    with pytest.raises(InputError, match="Start Python with XLA_FLAGS=") as refusal:
        xla_flags.apply_gpu_flags()
    monkeypatch.setenv("XLA_FLAGS", str(refusal.value).split("'")[-2])
    xla_flags.apply_gpu_flags()


def test_products_are_in_full_float32_and_not_in_a_gpus_tf32():
    options_of_each_program(ROUTES["class"])
    programs = [path.read_text() for path in Path("dump").glob("*.before_optimizations.txt")]
    products = [line for text in programs for line in text.splitlines() if " dot(" in line]
    assert products and all("operand_precision={highest,highest}" in line for line in products)

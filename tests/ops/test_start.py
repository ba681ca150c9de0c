import subprocess
import sys

import pytest

from tests.helpers import ENVIRONMENT

PROGRAM = """
import gc, sys
from tfddpg.runtime.backend import tf
assert "keras" not in sys.modules and gc.isenabled()
from tensorflow.keras import layers
model = tf.keras.Sequential([layers.Dense(3)])
model.compile(tf.keras.optimizers.Adam(), "mse")
print(tuple(model(tf.ones([2, 4])).shape))
"""


@pytest.mark.extended
def test_keras_is_loaded_only_when_it_is_used():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "(2, 3)\n"


IMPORTS = """
import ctypes, os, signal, sys
asked, real = [], ctypes.CDLL
class Noting(real):
    def __getattr__(self, name):
        asked.append(name)
        return super().__getattr__(name)
ctypes.CDLL = Noting
def facts():
    ours = {k: v for k, v in os.environ.items() if k.startswith(("TF_CPP", "TF_EN", "TF_FORCE"))}
    return ours, signal.getsignal(signal.SIGINT), "mallopt" in asked
before = facts()
import tfddpg
assert not {"tensorflow", "gymnasium", "numpy"} & sys.modules.keys()
from tfddpg import *
from tfddpg import parts, testing
assert facts() == before, facts()
from tensorflow.python.util import _pywrap_util_port
assert _pywrap_util_port.IsMklEnabled()
train("ddpg", steps=1, config={"eval_every": 0, "progress": False, "learning_starts": 1})
assert "mallopt" in asked
"""


@pytest.mark.extended
def test_an_import_changes_nothing_in_the_process_and_a_run_may():
    clean = {k: v for k, v in ENVIRONMENT.items() if not k.startswith(("TF_", "MALLOC_"))}
    done = subprocess.run(
        [sys.executable, "-c", IMPORTS], env=clean, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")

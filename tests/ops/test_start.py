import subprocess
import sys

import pytest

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

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.conformance.suite import BY_HAND
from tests.helpers import differences, stored, train
from tests.probes import Walk
from tfddpg.ops import products
from tfddpg.ops.products import SMALLEST_ROUNDED
from tfddpg.runtime.backend import tf


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float64)


def product_and_gradients(x, kernel, above, jit=True):
    @tf.function(jit_compile=jit)
    def run(x, kernel):
        with products.mixed_precision(True), tf.GradientTape() as tape:
            tape.watch([x, kernel])
            y = products.matmul(x, kernel)
        return y, *tape.gradient(y, [x, kernel], tf.constant(above))

    return run(x, kernel)


@pytest.mark.parametrize("stack", [(), (2,)])
@pytest.mark.parametrize(("capable", "short"), [(True, 0), (True, 1), (False, 0)])
def test_large_factors_are_rounded_and_sums_are_not(stack, capable, short, monkeypatch):
    monkeypatch.setattr(products, "cpu_has_bfloat16", lambda: capable)
    rows, inputs, outputs = SMALLEST_ROUNDED + 2, SMALLEST_ROUNDED + 1, SMALLEST_ROUNDED - short
    rng, shapes = np.random.default_rng(0), [(rows, inputs), (inputs, outputs), (rows, outputs)]
    given = [rng.normal(size=stack + shape).astype(np.float32) for shape in shapes]
    x, kernel, above = map(rounded if capable and not short else np.float64, given)
    wanted = x @ kernel, above @ kernel.swapaxes(-1, -2), x.swapaxes(-1, -2) @ above
    for got, value in zip(product_and_gradients(*given), wanted, strict=True):
        assert_allclose(got, value, atol=1e-4)  # rounding either way would be off by about 0.03


@pytest.mark.parametrize(
    "algorithm",
    [pytest.param("sac", marks=pytest.mark.extended), pytest.param("ppo", marks=BY_HAND)],
)
def test_mixed_precision_reaches_the_update_and_resumes_exactly(algorithm, monkeypatch):
    monkeypatch.setattr(products, "cpu_has_bfloat16", lambda: True)
    four_updates = {
        "ppo": {"n_steps": 128, "n_epochs": 4},
        "sac": {"train_freq": 128, "gradient_steps": 4},
    }[algorithm]
    settings = {"net_arch": [128, 128], "batch_size": 128, "learning_rate": 3e-3, **four_updates}
    train(Walk, "whole", 256, algorithm, **settings)
    train(Walk, "mixed", 256, algorithm, mixed_precision=True, **settings)
    for steps in (128, 256):
        train(Walk, "resumed", steps, algorithm, mixed_precision=True, **settings)
    assert not differences("mixed", "resumed")
    whole, mixed = (stored(name)["policy/actor/layer1/kernel"] for name in ("whole", "mixed"))
    assert mixed.dtype == np.float32
    assert 0 < np.abs(whole - mixed).mean() < 1e-3

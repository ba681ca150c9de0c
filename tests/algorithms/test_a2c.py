import json

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from tests.helpers import ROOT, Eager, put_weights
from tests.probes import Spaces, Walk
from tfddpg.agents.learner import Minibatch
from tfddpg.algorithms.ppo.losses import Old, Steps
from tfddpg.runtime.backend import tf


@pytest.mark.parametrize("case", ["box", "tf-like"])
def test_losses_gradients_and_new_weights_equal_stable_baselines3s(case):
    peer = json.loads((ROOT / "tests" / "stored" / f"parity-a2c-{case}.json").read_text())
    tf_like = case == "tf-like"
    action = spaces.MultiDiscrete([2, 3]) if tf_like else spaces.Box(-1, 1, (2,))
    settings = peer["settings"] | peer["options"] | {"preset": "sb3", "rms_prop_tf_like": tf_like}
    run = Eager("a2c", lambda: Spaces(spaces.Box(-9, 9, (3,)), action), settings)
    put_weights(run.agent, peer["before"])
    given = {name: tf.constant([value]) for name, value in peer["batch"].items()}
    steps = Steps(
        {"vector": given["observations"], "legal": tf.ones([1, 24, 5], tf.bool)},
        {"picks" if tf_like else "values": given["actions"]},
        tf.zeros([1, 24], tf.bool),
    )
    old = Old(given["old_log_prob"], given["old_values"], given["advantages"])
    update = run.agent.learner.update(Minibatch((steps, old), tf.ones([1, 24], tf.bool), 0))

    metrics = np.array(list(update.metrics.values()))
    assert_allclose(metrics * [1, 1, -1], peer["losses"], atol=1e-4)
    after = run.arrays()
    assert len(peer["gradients"]) >= 12
    for name, gradient in peer["gradients"].items():
        square = after[f"optimiser/adam/square/{name}"] - 0.99 * tf_like
        assert_allclose(square / 0.01, np.square(gradient), atol=1e-4)
        part = "policy" if name.startswith("actor") else "weights"
        assert_allclose(after[f"{part}/{name}"], peer["after"][name], atol=1e-4)


def test_a_rollout_is_one_update_at_the_scheduled_rate_and_adam_can_take_over():
    run = Eager("a2c", Walk, {"num_envs": 4, "steps": 40, "lr_schedule": [[0, 1], [20, 0]]})
    assert run.learn()["policy/updates"] == 1
    before = run.arrays()["policy/actor/output/bias"]
    run.learn()
    assert before.any() and (run.arrays()["policy/actor/output/bias"] == before).all()
    assert "optimiser/adam/steps" not in run.arrays()
    assert "optimiser/adam/steps" in Eager("a2c", Walk, {"use_rms_prop": False}).arrays()

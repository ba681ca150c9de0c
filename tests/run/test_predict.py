import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import stored, train
from tests.probes import Spaces
from tfddpg import InputError


def test_a_loaded_policy_stacks_normalises_and_scales_as_training_did():
    env = Spaces(spaces.Box(500, 501, (2,)), spaces.Box(0, 10, (1,)))
    trained = train(env, "run", 200, normalize_observations=True, frame_stack=2)
    tensors, agent = stored("run"), tfddpg.load("run")
    stacks = tensors["replay/inputs/vector"]
    hidden = (stacks[:8] - stacks.mean(0, np.float64)) / stacks.std(0, np.float64)
    for layer in ("layer0", "layer1", "output"):
        output = hidden @ tensors[f"policy/actor/{layer}/kernel"]
        output += tensors[f"policy/actor/{layer}/bias"]
        hidden = np.maximum(output, 0)
    for policy in (trained, agent):
        state = None
        for step, expected in enumerate(5 + 5 * np.tanh(output)):
            action, state = policy.predict(stacks[step, 2:], state, episode_start=step % 4 == 0)
            assert_allclose(action, expected, atol=2e-3)


def test_one_observation_or_a_batch(run):
    agent = tfddpg.load(run)
    batch, state = agent.predict(np.array([[-0.5], [0.5]]))
    assert (batch.shape, batch.dtype, state) == ((2, 1), np.float32, None)
    assert_allclose(agent.predict([0.5])[0], batch[1], atol=1e-6)
    assert_array_equal(agent.predict([0.0])[0], agent.predict([0.0])[0])
    assert len({agent.predict([0.0], deterministic=False)[0].item() for _ in range(20)}) > 5


def test_a_checkpoint_is_chosen_by_name_or_step(run):
    assert [tfddpg.load(run, which).time_step for which in ("last", 200, "100")] == [300, 200, 100]
    with pytest.raises(InputError, match="It has: last, 100, 200, 300, best"):
        tfddpg.load(run, 7)
    with pytest.raises(InputError, match="Did you mean"):
        tfddpg.load(run.parent)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observation": [1, 2]}, "should have shape"),
        ({"observation": [np.nan]}, "NaN"),
        ({"observation": np.zeros((0, 1))}, "empty"),
        ({"observation": [0], "state": 3}, "state should be"),
        ({"observation": [0], "action_masks": [True]}, "chosen from options"),
    ],
)
def test_bad_arguments_are_explained(run, arguments, message):
    with pytest.raises(InputError, match=message):
        tfddpg.load(run).predict(**arguments)

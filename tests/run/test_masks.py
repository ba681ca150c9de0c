"""`Doors` raises at an illegal action, so a run that ends has taken none."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import PROBES, Eager, train
from tests.probes import Doors
from tfddpg import InputError, RunError
from tfddpg.cli.main import main
from tfddpg.envs.adapters.gym_batch import GymBatch


@pytest.mark.parametrize(("algorithm", "way"), [("ppo", "method"), ("sac", "info")])
def test_masks_hold_in_training_evaluation_and_predict(algorithm, way, capsys):
    env, settings = f"{PROBES}:Doors", {"env_kwargs": {"way": way}, "num_envs": 2, "gamma": 0.5}
    settings |= {"n_steps": 75, "batch_size": 150} if algorithm == "ppo" else {}
    train(env, "run", 1500, algorithm, eval_every=500, **settings)
    with pytest.raises(SystemExit):
        main(["eval", "run", "--env", env, "--episodes", "200", "--json"])
    best = 3 * np.mean([2, 3, 3, 4, 4, 4]) / 4  # the higher of two doors, three times
    at_random = 3 * 2.5 / 4
    score = json.loads(capsys.readouterr().out)["mean_return"]
    assert (best + at_random) / 2 < score < best + 0.12

    agent = tfddpg.load("run")
    assert agent.predict(0, action_masks=[True, False, False, False])[0] == 1
    masks = np.tile([[1, 1, 0, 0], [0, 0, 1, 0]], (50, 1))
    actions, _ = agent.predict(np.zeros(100, int), deterministic=False, action_masks=masks)
    assert masks[np.arange(100), actions - 1].all()
    assert not capsys.readouterr().err
    agent.predict(0)
    assert "trained with action masks" in capsys.readouterr().err
    with pytest.raises(InputError, match="allows no action"):
        agent.predict(0, action_masks=[0, 0, 0, 0])


@pytest.mark.parametrize("way", ["observation", "info", "method"])
def test_each_spelling_is_found_behind_wrappers_and_an_empty_mask_is_explained(way):
    door = Doors(way, stuck_at=1)
    env = GymBatch([gym.wrappers.TimeLimit(door, 9)], 0)
    assert np.array_equal(env.reset().views["agent"].legal[0, 0], door.open)
    with pytest.raises(RunError, match=r"allows no action.*terminated=True"):
        env.step({"agent": {"": np.array([[1 + door.open.argmax()]])}})


def test_entropy_and_its_target_count_legal_actions_only():
    doors = partial(Doors, "observation")
    metrics = Eager("ppo", doors, {"n_steps": 9, "n_epochs": 1}).learn()
    assert metrics["policy/entropy"] == pytest.approx(np.log(2), abs=1e-3)
    one_update = {"train_freq": 9, "gradient_steps": 1, "learning_starts": 0, "policy_delay": 1}
    sac = Eager("sac", doors, one_update)
    surplus = sac.learn()["policy/entropy"] - 0.5 * np.log(2)
    assert sac.arrays()["optimiser/temperature_adam/mean/temperature/log"] / 0.1 == pytest.approx(
        surplus, abs=1e-4
    )

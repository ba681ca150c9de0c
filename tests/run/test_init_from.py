"""A run that starts from another plays as that did."""

import shutil
from functools import partial

import numpy as np
import pytest

import tfddpg
from tests.helpers import NO_UPDATES
from tfddpg import InputError
from tfddpg.envs.task import Task
from tfddpg.run.resolver import resolve
from tfddpg.testing.probes import Walk
from tfddpg.testing.runs import acts
from tfddpg.testing.runs import train_briefly as train

SEEN = np.linspace(-1, 1, 9)[:, None]
QUIET = {"progress": False, "eval_every": 0}


def as_it_begins(algorithm, env, source, folder, **settings):
    """A run whose one iteration hardly changes a weight or a normaliser."""
    idle = {"n_steps": 2, "learning_rate": 1e-30} if algorithm in ("ppo", "a2c") else NO_UPDATES
    config = QUIET | idle | settings
    return tfddpg.train(algorithm, env, steps=1, dir=folder, init_from=source, config=config)


@pytest.mark.parametrize(("source", "discrete"), [("bc", False), ("bc", True), ("td3bc", False)])
def test_an_actor_from_a_log_goes_to_every_algorithm_that_can_hold_it(source, discrete):
    env = partial(Walk, discrete)
    old = train(env, "old", 100, source, normalize_observations=False, activation="elu")
    assert len(np.unique(acts(old, SEEN))) > 1
    for algorithm in ["sac", "ppo", "a2c"] + ([] if discrete else ["ddpg", "td3", "tqc"]):
        new = as_it_begins(algorithm, env, "old", algorithm)
        assert acts(new, SEEN) == pytest.approx(acts(old, SEEN), abs=1e-6), algorithm
        if (source, algorithm) in [("td3bc", "td3"), ("td3bc", "ddpg")]:
            assert new.values(SEEN) == pytest.approx(old.values(SEEN), rel=1e-3)
    with pytest.raises(InputError, match=f"needs a run of dqn, but old is a {source} run"):
        as_it_begins("dqn", partial(Walk, True), "old", "dqn")


def test_the_actor_waits_for_a_new_critic():
    old = train(Walk, "old", 100, "bc", normalize_observations=False)
    new = partial(train, Walk, "new", algorithm="ddpg", init_from="old", critic_warmup=150)
    assert np.array_equal(acts(new(200), SEEN), acts(old, SEEN))
    assert not np.allclose(acts(new(400), SEEN), acts(old, SEEN))
    assert resolve("sac", Task(Walk), {"init_from": "old"}).config.critic_warmup > 0


@pytest.mark.parametrize("algorithm", ["ppo", "a2c"])
def test_it_waits_in_an_algorithm_that_learns_from_rollouts_too(algorithm):
    old = train(Walk, "old", 100, "bc", normalize_observations=False)
    new = partial(train, Walk, "new", algorithm=algorithm, init_from="old", critic_warmup_steps=100)
    assert acts(new(100), SEEN) == pytest.approx(acts(old, SEEN), abs=1e-7)
    assert not np.allclose(acts(new(200), SEEN), acts(old, SEEN))
    assert resolve(algorithm, Task(Walk), {"init_from": "old"}).config.critic_warmup_steps > 0


def test_the_discount_goes_with_an_actor_alone_and_an_epsilon_of_0_counts():
    train(Walk, "log", 10, "td3bc", gamma=0.7)
    assert resolve("sac", Task(Walk), {"init_from": "log"}).config.gamma == 0.7
    train("CartPole-v1", "old", 2, "dqn", exploration_final_eps=0, **NO_UPDATES)
    config = resolve("dqn", Task("CartPole-v1"), {"init_from": "old"}).config
    assert config.exploration_initial_eps == config.exploration_final_eps == 0


def test_any_checkpoint_can_be_named():
    config = {"checkpoint_every": 100, "eval_every": 150, "eval_episodes": 1}
    train(Walk, "old", 300, **config)
    shutil.copytree("old/ddpg-100", "old/before-last")
    names = {"old@best": "best", "old/best": "best", "old@200": 200, "old/before-last": 100}
    for number, (name, which) in enumerate(names.items()):
        new = as_it_begins("ddpg", Walk, name, f"new{number}")
        assert np.array_equal(acts(new, SEEN), acts(tfddpg.load("old", which), SEEN))
    with pytest.raises(InputError, match="It has: last, 100, 200, 300, best"):
        as_it_begins("ddpg", Walk, "old@5", "none")


def test_wrappers_the_discount_and_the_end_of_exploration_are_kept():
    wrappers, env = ["TimeAwareObservation"], "CartPole-v1"
    train(
        env, "old", 2, "dqn", wrappers=wrappers, gamma=0.7, exploration_final_eps=0.2, **NO_UPDATES
    )
    config = resolve("dqn", Task(env), {"init_from": "old"}).config
    assert (config.wrappers, config.gamma) == (tuple(wrappers), 0.7)
    assert config.exploration_initial_eps == 0.2 and not config.warms_up_at_random


def test_a_wrapper_that_only_the_old_run_names_is_not_run(tmp_path):
    (tmp_path / "mine.py").write_text("import gymnasium\nclass Mine(gymnasium.Wrapper): ...\n")
    train(Walk, "old", 2, wrappers=["mine.py:Mine"], **NO_UPDATES)
    with pytest.raises(InputError, match="Pass it again: --set"):
        as_it_begins("ddpg", Walk, "old", "new")
    assert as_it_begins("ddpg", Walk, "old", "new", wrappers=["mine.py:Mine"]).time_step == 1

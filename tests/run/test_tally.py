"""Episodes that are summed on the device, and what crosses to the host meanwhile."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import train
from tfddpg import PPOConfig, RunError
from tfddpg.core.records import SUCCESS_KEY
from tfddpg.run.collect.episodes import Episodes
from tfddpg.runtime import compiled
from tfddpg.runtime.backend import tf


def watching(envs, **settings):
    points = {}
    log = SimpleNamespace(scalars=lambda step, new: points.update(new))
    episodes = Episodes(PPOConfig(num_envs=envs, **settings), log, {})
    episodes.move_to_device()

    def watch(reward, ended, extras, each):
        given = tf.nest.map_structure(tf.constant, ({"solo": reward[..., None]}, ended, extras))
        episodes.read_tally(tf.nest.map_structure(np.asarray, episodes.tally(*given, each)), 0, 1.0)

    return episodes, points, watch


@pytest.mark.parametrize("each", [False, True])
@pytest.mark.parametrize("envs", [3, 400])
def test_it_gives_what_a_loop_over_the_steps_does(envs, each):
    rng, (episodes, points, watch) = np.random.default_rng(envs), watching(envs, log_info="heat")
    going, successes, longest = [[] for _ in range(envs)], [], 0
    for _ in range(3):
        reward, heat = rng.normal(size=(2, 9, envs)).astype(np.float32)
        heat[rng.random(heat.shape) < 0.2] = np.nan
        ended, success = rng.random((2, 9, envs)) < 0.3
        watch(reward, ended, {"heat": heat, SUCCESS_KEY: np.float32(success)}, each)
        over = []
        for env, time in np.ndindex(envs, 9):
            going[env].append((reward[time, env], heat[time, env]))
            if ended[time, env]:
                over.append(np.array(going[env], float))
                going[env] = []
                successes.append(success[time, env])
        returns, longest = [x[:, 0].sum() for x in over], max(longest, *map(len, over))
        expected = {
            "reward": np.mean(returns),
            "episode_length": np.mean([len(x) for x in over]),
            "rollout/success_rate": np.mean(successes[-100:]),
            "info/heat": np.nanmean(np.concatenate(over)[:, 1]),
            "info_final/heat": np.nanmean([x[-1, 1] for x in over]),
            "info_total/heat": np.mean([np.nansum(x[:, 1]) for x in over]),
        }
        assert {tag: points[tag] for tag in expected} == pytest.approx(expected)
        told = [episode.reward for episode in episodes.take()]
        assert (told if each else told[-20:]) == pytest.approx(returns if each else returns[-20:])
    assert episodes.longest == longest
    assert episodes.state().arrays["length"].tolist() == [len(x) for x in going]


@pytest.mark.parametrize(("cost", "said"), [(-2.0, "is -2.0"), (np.nan, "is missing")])
def test_one_bad_cost_among_many_is_refused(cost, said):
    costs = np.ones((4, 200), np.float32)
    costs[2, 7] = cost
    with pytest.raises(RunError, match=said):
        watching(200, cost_limit=1)[2](0 * np.ones_like(costs), costs > 5, {"cost": costs}, False)


def test_what_crosses_in_an_iteration_does_not_grow_with_the_batch(monkeypatch):
    crossings, call = [], compiled._Call.__call__

    def counted(self, arrays):
        results = call(self, arrays)
        crossings.append(sum(x.nbytes for x in (*arrays, *results)))
        return results

    monkeypatch.setattr(compiled._Call, "__call__", counted)
    found = {}
    for envs in 128, 1024:
        crossings.clear()
        settings = {
            "num_envs": envs,
            "n_steps": 4,
            "batch_size": envs,
            "n_epochs": 1,
            "log_every": 1,
        }
        train("TFCartPole-v0", f"run{envs}", 5 * 4 * envs, "ppo", **settings)
        found[envs] = crossings[1:]  # the first begins the episodes
    assert found[128] == found[1024] and len(found[128]) == 5

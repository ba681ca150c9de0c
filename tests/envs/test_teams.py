"""The PettingZoo adapter."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
from mpe2 import simple_spread_v4
from numpy.testing import assert_array_equal

import tfddpg
from tests.helpers import made
from tests.probes import Doors, Walk
from tests.team_probes import Guarded, Secret, Shifts, Side
from tfddpg import InputError, MAPPOConfig, RunError
from tfddpg.core.records import CORRECTION_KEY, Requirements
from tfddpg.core.seeding import episode_seed
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.source import EnvSource

STATE = Requirements(state=True)


def all_do(batch, value=0):
    def leaves(group):
        shape = batch.size, len(group.players)
        return {
            n: np.full((*shape, *x.shape), value, x.dtype) for n, x in group.action.leaves.items()
        }

    return {group.name: leaves(group) for group in batch.spec.groups}


def test_agents_that_leave_or_join_keep_their_places_and_their_last_step():
    team = made(Shifts)
    batch = GymBatch([team], 0, needs=Requirements(("t",)))
    assert batch.reset().views["group0"].acting.tolist() == [[1, 1, 0]]
    steps = [batch.step(all_do(batch)) for _ in range(4)]
    views = [step.final.views["group0"] for step in steps]
    assert team.env.asked == ["ab", "abc", "bc", "c"]
    assert [v.acting[0].tolist() for v in views] == [[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]]
    assert [v.alive[0].tolist() for v in views] == [[1, 1, 1], [0, 1, 1], [0, 1, 1], [0, 0, 0]]
    assert views[2].observation[""].ravel().tolist() == [0, 3, 3]
    assert sum(step.reward["group0"] for step in steps).tolist() == [[2, 3, 3]]
    assert [(s.terminated[0], s.truncated[0]) for s in steps] == [(0, 0)] * 3 + [(1, 0)]
    assert steps[-1].observations.views["group0"].acting.tolist() == [[1, 1, 0]]
    assert steps[0].extras["t"] == pytest.approx([(1 + 1 + 2) / 3])


def test_a_time_limit_of_ours_cuts_everyone_off_alive():
    batch = GymBatch([EnvSource(Shifts).make({}, 1)], 0)
    batch.reset()
    step = batch.step(all_do(batch))
    view = step.final.views["group0"]
    assert step.truncated and not step.terminated and view.alive.all() and not view.acting.any()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("nan", "for b, observation should be finite, but holds NaN"),
        ("unseen", "for c, it is in env.agents, but has no observation"),
        ("stranger", "'d', which is not in possible_agents"),
        ("reward", "for a, reward should be one number"),
        ("list", "rewards should be a dict by agent"),
    ],
)
def test_bad_data_names_the_agent_and_the_field(fault, said):
    batch = GymBatch([made(Shifts(fault=fault))], 0)
    batch.reset()
    with pytest.raises(RunError, match=said):
        batch.step(all_do(batch))


def test_mpe2s_agents_are_grouped_by_their_spaces_and_give_what_it_gives():
    batch, theirs = (
        GymBatch([made("mpe/simple_tag-v4")], 0, needs=STATE),
        made("mpe/simple_tag-v4").env,
    )
    hunters, prey = batch.spec.groups
    assert (len(hunters.players), prey.players) == (3, ("agent_0",))
    assert EnvSpec.from_json(batch.spec.to_json()) == batch.spec
    assert set(MAPPOConfig().team_of(batch.spec).values()) == {"adversary", "agent"}
    batch.reset()
    theirs.reset(seed=episode_seed(0, "episode", 0, 0))
    for t in range(25):
        step = batch.step(all_do(batch, t % 5))
        seen, rewards, *_ = theirs.step(dict.fromkeys(theirs.agents, t % 5))
        for group in batch.spec.groups:
            ours = step.final.views[group.name].observation[""][0]
            assert_array_equal(ours, [seen[agent] for agent in group.players])
            assert step.reward[group.name][0] == pytest.approx([rewards[a] for a in group.players])
        assert_array_equal(step.final.state[""][0], theirs.state())
        assert step.truncated == (t == 24) and not step.terminated


@pytest.mark.parametrize(
    "name", ["mpe/simple_speaker_listener-v4", "sisl/pursuit-v6", "classic/rps-v2"]
)
def test_episodes_are_replayed_in_subprocesses_as_they_were_played_here(name):
    make = partial(made, name)
    here = GymBatch([make(), make()], 0, needs=STATE)
    here.reset()
    for t in range(4):
        here.step(all_do(here, t % 2))
    with closing(Subprocesses(make, here.spec, 2, 2, STATE)) as subprocesses:
        there = GymBatch(subprocesses, 0, needs=STATE)
        assert not there.resume(here.state())[1].any()
        subprocesses.sends_infos = True
        np.testing.assert_equal(there.step(all_do(here, 1)), here.step(all_do(here, 1)))


def test_what_has_no_effect_is_mentioned(capsys):
    class Odd(Shifts):
        def state(self):
            return {"a": 1}

        def step(self, actions):
            seen, rewards, *rest = super().step(actions)
            return seen, rewards | {"a": 1}, *rest

    for team in (made(Odd), EnvSource("mpe/simple-v3").make({"max_cycles": 2}, 9)):
        batch = GymBatch([team], 0, needs=Requirements(training=True))
        batch.reset()
        for _ in range(4):
            batch.step(all_do(batch))
    said = capsys.readouterr().err
    for text in ("state() of Odd is not used", "paid after its last step", "cannot lengthen"):
        assert said.count(text) == 1


def test_a_state_without_a_space_is_found_by_looking():
    assert made(Secret("state")).spec.state.shape == (1,)
    assert made(Secret("b")).spec.state is None and made(Shifts).spec.state is None


@pytest.mark.parametrize("way", ["observation", "info"])
def test_masks_come_from_each_agents_observation_or_info(way):
    team = made(Side(*[partial(Doors, way)] * 2))
    legal = GymBatch([team], 0).reset().views["group0"].legal
    assert_array_equal(legal[0], [env.open for env in team.env.envs.values()])


def test_a_correction_is_the_squared_distance_and_minus_one_where_none_is_given():
    batch = GymBatch([made(Guarded)], 0, needs=Requirements(corrections=True))
    batch.reset()
    assert batch.step(all_do(batch, 0.5)).extras[CORRECTION_KEY].tolist() == [[0.25, -1]]


@pytest.mark.parametrize(
    ("algorithm", "env", "config", "said"),
    [
        ("ppo", Shifts, {}, "single agent.*multi-agent.*Use mappo or maddpg"),
        ("maddpg", Walk, {}, "single-agent one. Use ddpg, td3 or sac"),
        ("mappo", "CartPole-v1", {}, "single-agent one. Use ppo"),
        ("maddpg", "classic/tictactoe-v3", {}, "turn-based.*muzero"),
        ("maddpg", simple_spread_v4.env, {}, "turn-based.*Use its parallel_env"),
        ("mappo", "mpe/simple_tag-v4", {"share_policy": True}, "equal spaces.*share_policy=alike"),
        ("mappo", Shifts, {"share_policy": "some"}, "true, false or alike"),
        ("mappo", Shifts, {"use_state": True}, "has none"),
        ("mappo", Shifts, {"teams.d": "red"}, "teams names 'd'"),
        ("mappo", "mpe/simple_spread-v4", {"env_kwargs.local_ratio": 2}, "between 0 and 1"),
        ("mappo", Shifts(), {"num_envs": 2}, "only one"),
    ],
)
def test_a_wrong_pairing_says_what_to_use(algorithm, env, config, said, tmp_path):
    with pytest.raises(InputError, match=said):
        tfddpg.train(algorithm, env, config=config)
    assert not list(tmp_path.iterdir())

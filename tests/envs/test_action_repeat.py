"""`action_repeat`, in Python and in TensorFlow, for one agent and for teams."""

import json

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.conformance.suite import in_tiers, probe
from tests.helpers import differences, stored, train
from tests.probes import Doors, Probe, Walk
from tfddpg.core.config import RunSettings
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.repeat import ActionRepeat
from tfddpg.envs.source import tensor_form
from tfddpg.envs.task import Task
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.run.collect.episodes import all_rewards


class Count(Probe):
    """Pays 1, 2, 3 and so on, observes the time, and keeps its actions."""

    def __init__(self, length=10, ends=False, render_mode=None):
        super().__init__()
        self.length, self.ends, self.actions, self.render_mode = length, ends, [], render_mode

    def move(self, action):
        self.actions.append(action)
        self.x, last = self.t / 100, self.t == self.length
        return self.t, last and self.ends, last and not self.ends

    def render(self):
        return np.full((16, 16, 3), 20 * self.t, np.uint8)


@given(st.integers(1, 30), st.integers(1, 8), st.booleans())
def test_rewards_are_summed_and_a_hold_stops_with_its_episode(length, times, ends):
    env = ActionRepeat(Count(length, ends), times)
    env.reset(seed=0)
    for start in range(0, length, times):
        stop = min(start + times, length)
        seen, reward, ended, cut, _ = env.step(np.float32([start]))
        assert (seen[0], reward) == (np.float32(stop / 100), sum(range(start + 1, stop + 1)))
        assert (ended, cut) == (stop == length and ends, stop == length and not ends)
    assert env.unwrapped.actions == [t // times * times for t in range(length)]


@pytest.mark.parametrize("way", ["info", "observation", "method"])
def test_a_held_action_never_turns_illegal(way):
    """`Doors` raises at an illegal action, and draws a new mask at each of its three steps."""
    lengths = []
    collect = lambda progress: lengths.extend(e.length for e in progress.episodes)  # noqa: E731
    train(lambda: Doors(way), "run", 90, "sac", collect, action_repeat=3)
    assert 3 in lengths and min(lengths) < 3


def test_training_evaluation_and_videos_hold_actions_and_a_step_is_a_decision(command):
    made, seen = [], []
    settings = {"action_repeat": 4, "eval_every": 30, "eval_episodes": 1}
    train(lambda: made.append(Count()) or made[-1], "run", 30, callback=seen.append, **settings)
    assert [len(env.actions) for env in made] == [100, 10]
    assert all(len(set(env.actions[:10])) <= 3 for env in made)
    assert {(e.reward, e.length) for progress in seen for e in progress.episodes} == {(55, 3)}
    assert (seen[-1].evaluation.returns, seen[-1].evaluation.lengths) == ([55], [3])
    facts = json.loads(command("inspect", "run", "--json")[1])
    assert (facts["time_step"], repr(facts["config"]["action_repeat"])) == (30, "4")
    again = "--env", f"{__file__}:Count", "--episodes", 1
    assert command("eval", "run", *again, "--video", "a.gif", "--trajectories", "a.csv")[0] == 0
    assert [frame[0, 0, 0] for frame in imageio.mimread("a.gif")[1:]] == list(range(20, 220, 20))
    with open("a.csv") as table:
        assert len(table.readlines()) == 1 + 3


def _play(batch, actions, steps):
    batch.reset()
    return [batch.step(actions) for _ in range(steps)]


@pytest.mark.parametrize("name", ["TFCartPole-v0", "TFSpread-v0", "BattlefieldSym-v0"])
@pytest.mark.parametrize("compiled", [True, False])
def test_a_held_episode_is_the_plain_one_in_fewer_steps(name, compiled):
    def episode(repeat):
        env = Task(name).make(RunSettings(action_repeat=repeat, max_episode_steps=11))
        form = tensor_form(env)
        batch = GymBatch([env], 0)
        if compiled:
            batch = TensorBatch(form.env, 1, form.limit, 0, repeat=form.repeat)
        group = batch.spec.groups[0]
        action = np.ones((1, len(group.players), *group.action.shape), group.action.dtype)
        steps = _play(batch, {group.name: {"": action}}, 11)
        ends = [(step.terminated | step.truncated)[0] for step in steps]
        steps = steps[: ends.index(True) + 1]
        seen = [step.final.views[group.name].observation[""] for step in steps]
        return np.array([all_rewards(step.reward) for step in steps]), seen, steps[-1].terminated

    (rewards, seen, ended), (held, held_seen, held_ended) = episode(1), episode(3)
    starts = np.arange(0, len(rewards), 3)
    assert held == pytest.approx(np.add.reduceat(rewards, starts), abs=1e-5)
    assert np.allclose(held_seen, [seen[min(s + 2, len(seen) - 1)] for s in starts], atol=1e-5)
    assert held_ended == ended


def test_a_team_decides_anew_when_an_agent_joins_or_leaves():
    from tests.team_probes import Shifts

    def presence(repeat):
        batch = GymBatch([Task(Shifts).make(RunSettings(action_repeat=repeat))], 0)
        observations, seen, total = batch.reset(), [], 0
        while True:
            seen.append([view.acting.tolist() for view in observations.views.values()])
            actions = {
                g.name: {"": np.zeros((1, len(g.players), *g.action.shape), g.action.dtype)}
                for g in batch.spec.groups
            }
            step = batch.step(actions)
            observations, total = step.observations, total + all_rewards(step.reward)
            if step.observations is not step.final:
                return seen, total.tolist()

    (every, total), (held, held_total) = presence(1), presence(100)
    assert held == [
        now for before, now in zip([None, *every], every, strict=False) if now != before
    ]
    assert len(held) > 1 and held_total == total


@pytest.mark.extended
@pytest.mark.parametrize("algorithm", in_tiers(extended="ddpg mappo", offline=False))
def test_every_algorithm_resumes_exactly_with_held_actions(algorithm):
    env = probe(Walk, algorithm)
    train(env, "unbroken", 200, algorithm, action_repeat=3)
    train(env, "broken", 200, algorithm, lambda p: p.time_step < 70, action_repeat=3)
    train(env, "broken", 200, algorithm)
    assert differences("unbroken", "broken") == []
    assert stored("broken")["episodes/length"].max() <= 4  # of at most 13 steps


def test_a_turn_based_game_is_refused():
    with pytest.raises(tfddpg.InputError, match="turn-based"):
        train("TFTicTacToe-v0", "run", 10, "muzero", action_repeat=2)


@pytest.mark.parametrize("randomize", [False, pytest.param(True, marks=pytest.mark.extended)])
def test_car_racing_draws_less_and_gives_gymnasiums_own_steps(randomize, monkeypatch):
    pytest.importorskip("Box2D")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    options = {"domain_randomize": randomize, "max_episode_steps": 150}
    plain, rng = gym.make("CarRacing-v3", **options), np.random.default_rng(0)
    held = Task("CarRacing-v3").make(RunSettings(action_repeat=4, env_kwargs=options))
    kind, drawn = type(plain.unwrapped), []
    draw = kind._create_image_array
    monkeypatch.setattr(kind, "_create_image_array", lambda *a: drawn.append(a[0]) or draw(*a))
    for seed in (0, 1):
        assert np.array_equal(held.reset(seed=seed)[0], plain.reset(seed=seed)[0])
        for hold in [4] * 37 + [2]:
            action = np.float32([rng.normal(0, 0.3), 0.4, 0])
            seen, reward, _, cut, _ = held.step(action)
            steps = [plain.step(action) for _ in range(hold)]
            assert np.array_equal(seen, steps[-1][0])
            assert (reward, cut) == (sum(step[1] for step in steps), hold == 2)
    assert (drawn.count(held.unwrapped), drawn.count(plain.unwrapped)) == (2 * 39, 2 * 151)

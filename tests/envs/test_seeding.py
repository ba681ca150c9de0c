"""Environments that rewind when seeded, generators of their own, and episodes without an end."""

import random
import tracemalloc
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import NO_UPDATES, differences, made, one, train
from tests.probes import Walk
from tests.team_probes import Shifts
from tfddpg.check.findings import findings
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.adapters import journal
from tfddpg.envs.adapters.gym_batch import GymBatch

STILL = {"agent": {"": np.zeros((1, 1, 1), np.float32)}}


class Ledger(gym.Env):
    """Each episode of three steps is the next page. It pays the page's number."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, shown=1.0, noise=0.0):
        self.see = lambda: one(shown * self.place[0] + noise * self.np_random.normal())
        self.place = [0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turn(seed)
        self.t = 0
        return self.see(), {}

    def turn(self, seed):
        self.place[0] = self.place[0] + 1 if seed is None else 0

    def step(self, action):
        self.t += 1
        return self.see(), self.place[0] / 3, False, self.t == 3, {}


class Tape(Ledger):
    """Moves on as an episode ends."""

    def turn(self, seed):
        if seed is not None:
            self.page = 0
        self.place[0] = self.page

    def step(self, action):
        self.page += self.t == 2
        return super().step(action)


class Rounds(Shifts):
    def reset(self, seed=None, options=None):
        self.round = self.round + 1 if seed is None else 0
        return super().reset(seed)


def pages(folder, steps, env=partial(Ledger, noise=0.1), **settings):  # noqa: B008
    seen = []
    train(env, folder, steps, callback=seen.append, **NO_UPDATES, **settings)
    return [round(e.reward) for p in seen for e in p.episodes], seen[-1].evaluation


def test_copies_share_out_the_data_and_resume_exactly(capsys):
    settings = {"num_envs": 3, "eval_every": 10**6, "eval_episodes": 5, "eval_num_envs": 2}
    settings["env_seeding"] = "once"
    played, evaluation = pages("whole", 36, **settings)
    assert played == list(range(12)) and evaluation.returns == pytest.approx(range(5))
    first, _ = pages("broken", 21, **settings, subprocesses=2)
    assert first + pages("broken", 36, env_seeding="auto", eval_every=10**6)[0] == played
    assert not differences("whole", "broken")
    assert "did not repeat" not in capsys.readouterr().err
    assert pages("every", 9, env_seeding="each_episode")[0] == [0, 0, 0]


def test_evaluating_in_place_does_not_lose_the_place_and_a_tape_resumes_with_a_notice(capsys):
    assert pages("a", 18, Ledger(), eval_every=6, eval_episodes=1)[0] == list(range(6))
    pages("b", 7, Tape)
    pages("b", 8, Tape)
    assert "not bit for bit" in capsys.readouterr().err


@pytest.mark.parametrize("env", [Ledger, partial(Ledger, 0), partial(Tape, 0)])
def test_a_seed_never_takes_training_or_evaluation_back_to_the_first_page(env):
    played, evaluation = pages("run", 15, env, eval_every=10**6, eval_episodes=3)
    assert played == [0, 1, 2, 3, 4] and evaluation.returns == pytest.approx([0, 1, 2])
    assert tfddpg.evaluate("run", env, episodes=3).returns == pytest.approx([0, 1, 2])


def test_a_team_moves_on_too():
    env = Rounds()
    train(env, "run", 60, "maddpg", **NO_UPDATES)
    assert env.round > 1


def test_only_the_first_reset_gets_a_seed_and_no_other_reset_is_made():
    class Strict(Walk):
        seeds = []  # noqa: RUF012

        def reset(self, *, seed=None, options=None):
            self.seeds.append(seed)
            return super().reset(seed=seed)

    seen = []
    train(Strict, "run", 40, callback=seen.append, **NO_UPDATES)
    episodes = sum(len(progress.episodes) for progress in seen)
    assert Strict.seeds == [episode_seed(0, "episode", 0, 0)] + [None] * episodes != []


def test_an_environment_that_follows_gymnasium_plays_the_episodes_that_seeds_give():
    for seeding in "auto", "each_episode":
        train(Walk, seeding, 60, num_envs=2, env_seeding=seeding, **NO_UPDATES)
    assert not differences("auto", "each_episode")


class Noisy(Ledger):
    """It pays a draw from a generator of its own, which it makes once, from a fixed seed."""

    def __init__(self, make):
        super().__init__(0)
        self.source = make(0)

    def step(self, action):
        draw = self.source.random()
        return one(draw), 1000 * draw, *super().step(action)[2:]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_that_an_environment_holds_differs_by_copy_and_resumes_exactly(make, capsys):
    env = partial(Noisy, make)
    played, _ = pages("whole", 30, env, num_envs=2)
    assert len(set(played[2:])) == len(played) - 2 == 8
    pages("broken", 16, env, num_envs=2)
    pages("broken", 30, env)
    assert not differences("whole", "broken")
    assert "did not repeat" not in capsys.readouterr().err


class Nested(Ledger):
    """Its simulator has the generator, and takes a seed only if there is one."""

    def __init__(self):
        super().__init__(0)
        self.parts = {"simulator": [SimpleNamespace(source=None)]}

    def turn(self, seed):
        if seed is not None:
            self.parts["simulator"][0].source = np.random.default_rng(seed)

    def step(self, action):
        draw = self.draw()
        return one(draw), 1000 * draw, *super().step(action)[2:]

    def draw(self):
        return self.parts["simulator"][0].source.random()


class Fresh(Nested):
    def turn(self, seed):
        self.draw = np.random.default_rng(seed).random


class Global(Nested):
    def turn(self, seed):
        if seed is not None:
            np.random.seed(seed % 2**32)
            random.seed(seed)

    def draw(self):
        return np.random.random() + random.random()


class Pythons(Nested):
    def turn(self, seed):
        random.seed(seed)
        own = random.Random(seed)
        self.draw = lambda: random.random() + own.random()


@pytest.mark.parametrize("env", [Nested, Fresh, Global, Pythons])
def test_the_usual_ways_of_taking_a_seed_give_new_episodes_and_resume_exactly(env, capsys):
    played, _ = pages("whole", 30, env)
    assert len(set(played)) == len(played) == 10
    pages("broken", 16, env)
    pages("broken", 30, env)
    assert not differences("whole", "broken")
    assert "did not repeat" not in capsys.readouterr().err
    assert np.random.default_rng().random() != np.random.default_rng().random()


class OrZero(Nested):
    def turn(self, seed):
        super().turn(seed or 0)


class Remembers(Nested):
    def turn(self, seed):
        self.kept = self.kept if seed is None else seed
        super().turn(self.kept)


@pytest.mark.parametrize("env", [OrZero, Remembers])
def test_a_reset_with_a_seed_of_its_own_gets_seeds_after_all(env):
    settings = {"eval_every": 10**6, "eval_episodes": 6}
    played, evaluation = pages("whole", 30, env, **settings)
    assert len(set(played)) >= 9 and len(set(evaluation.returns)) >= 5
    assert pages("broken", 16, env, **settings)[1].returns == evaluation.returns
    pages("broken", 30, env)
    assert not differences("whole", "broken")


def test_a_generator_for_each_page_does_not_take_it_back_to_the_first():
    class ByPage(Ledger):
        def turn(self, seed):
            super().turn(seed)
            self.source = np.random.default_rng(self.place[0])

    assert pages("run", 15, partial(ByPage, 0))[0] == [0, 1, 2, 3, 4]


def test_check_finds_resets_that_all_begin_alike():
    class Local(Ledger):
        def turn(self, seed):
            self.place[0] = np.random.default_rng(seed or 0).normal()

    assert any("all begin alike" in each.text for each in findings(made(Local)))


def test_a_team_in_tuples_gets_new_episodes():
    class Dice(gym.Env):
        observation_space = action_space = gym.spaces.Tuple([gym.spaces.Discrete(2)] * 2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return (0, 0), {}

        def step(self, action):
            return (0, 0), [1e6 * self.np_random.random()] * 2, True, False, {}

    played, _ = pages("run", 8, Dice, algorithm="vdn", num_envs=1)
    assert len(set(played)) == len(played) == 8


def test_a_reset_that_needs_a_seed_names_the_way_on():
    class Needy(Ledger):
        def turn(self, seed):
            self.place[0] = seed % 7

    with pytest.raises(tfddpg.RunError, match="env_seeding=each_episode"):
        pages("a", 9, Needy)
    assert len(pages("b", 9, Needy, env_seeding="each_episode")[0]) == 3


class Careless(Ledger):
    def turn(self, seed):
        self.place[0] = random.SystemRandom().random() if seed is None else seed % 7


def test_check_advises_a_seed_at_each_reset_where_that_makes_runs_repeat():
    advice = [each.settings for each in findings(made(Careless))]
    assert ("env_seeding=each_episode",) in advice
    careful = findings(made(partial(Ledger, noise=1)))
    assert not any(each.settings == ("env_seeding=each_episode",) for each in careful)
    for folder in "ab":
        pages(folder, 9, Careless, env_seeding="each_episode")
    assert not differences("a", "b")


class Forever(Ledger):
    def step(self, action):
        self.place[0] = (self.place[0] + 0.37 + float(action[0])) % 9
        return self.see(), 0.0, False, False, {}


def test_an_endless_episode_is_kept_in_a_few_bytes_a_step_and_at_last_given_up(monkeypatch, capsys):
    monkeypatch.setattr(journal, "BLOCK", 100)
    monkeypatch.setattr(journal, "MOST_STEPS", 3000)
    batch = GymBatch([Forever()], 0)
    batch.reset()
    tracemalloc.start()
    for _ in range(2950):
        batch.step(STILL)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 50 * 2950 and not GymBatch([Forever()], 0).resume(batch.state())[1].any()
    for _ in range(200):
        batch.step(STILL)
    assert "too long to play again" in capsys.readouterr().err
    assert batch.state().arrays["length"] == 50
    assert GymBatch([Forever()], 0).resume(batch.state())[1].all()

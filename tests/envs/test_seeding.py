"""Environments that rewind when seeded, copies that play alike, and episodes without an end."""

import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import NO_UPDATES, differences, made, one, train
from tests.probes import Walk
from tests.team_probes import Shifts
from tfddpg.core.records import Trajectory
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.adapters import journal
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.rewinding import rewinds
from tfddpg.run.collect.clones import CloneWatch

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


class OwnSeed(Ledger):
    """Its constructor's seed stands in where a reset has none."""

    def turn(self, seed):
        self.cell = int(np.random.default_rng(7 if seed is None else seed).integers(50))
        self.place[0] = -1 if seed is None else self.cell


class Coin(Ledger):
    def turn(self, seed):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.place[0] = self.side = int(self.rng.integers(2))


class Counter(Ledger):
    def turn(self, seed):
        self.place[0] = self.count = self.place[0] + (1 if seed else 2)


class Source(Ledger):
    """Begins at a number from `draw(self, seed)`."""

    def __init__(self, draw):
        super().__init__()
        self.draw, self.rng = draw, np.random.default_rng(0)

    def turn(self, seed):
        self.place[0] = self.draw(self, seed)


def own_generator(env, seed):
    env.rng = env.rng if seed is None else np.random.default_rng(seed)
    return env.rng.integers(2)


class Rounds(Shifts):
    def reset(self, seed=None, options=None):
        self.round = self.round + 1 if seed is None else 0
        return super().reset(seed)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        *[(x, True) for x in (Ledger, partial(Ledger, noise=9), partial(Tape, 0), Rounds)],
        *[(x, False) for x in (Walk, Shifts, "FrozenLake-v1", Coin, OwnSeed, Counter)],
    ],
)
def test_only_an_environment_that_a_seed_takes_back_is_said_to_rewind(make, expected):
    assert rewinds(made(make), None) is expected


def pages(folder, steps, env=partial(Ledger, noise=0.1), **settings):  # noqa: B008
    seen = []
    train(env, folder, steps, callback=seen.append, **NO_UPDATES, **settings)
    return [round(e.reward) for p in seen for e in p.episodes], seen[-1].evaluation


def test_copies_share_out_the_data_and_resume_exactly(capsys):
    settings = {"num_envs": 3, "eval_every": 10**6, "eval_episodes": 5, "eval_num_envs": 2}
    played, evaluation = pages("whole", 36, **settings)
    assert played == list(range(12)) and evaluation.returns == pytest.approx(range(5))
    first, _ = pages("broken", 21, **settings, subprocesses=2)
    assert first + pages("broken", 36, env_seeding="auto", eval_every=10**6)[0] == played
    assert not differences("whole", "broken")
    assert "did not repeat" not in capsys.readouterr().err
    assert pages("every", 9, env_seeding="each_episode")[0] == [0, 0, 0]
    assert tfddpg.evaluate("every", Ledger, episodes=3).returns == pytest.approx([0, 1, 2])


def test_evaluating_in_place_does_not_lose_the_place_and_a_tape_resumes_with_a_notice(capsys):
    assert pages("a", 18, Ledger(), eval_every=6, eval_episodes=1)[0] == list(range(6))
    pages("b", 7, Tape)
    pages("b", 8, Tape)
    assert "not bit for bit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("draw", "subprocesses", "alike"),
    [
        (lambda env, _: env.rng.normal(), 0, True),
        (lambda env, _, shared=np.random.default_rng(0): shared.normal(), 2, True),  # noqa: B008
        (lambda env, _: env.place[0] + 1, 2, True),
        (own_generator, 0, False),
    ],
)
def test_copies_that_play_the_same_episodes_are_noticed(draw, subprocesses, alike, capsys):
    pages("run", 60, partial(Source, draw), num_envs=2, subprocesses=subprocesses)
    assert ("0 and 1 seem to play the same episodes" in capsys.readouterr().err) == alike


def test_an_environment_that_does_not_ask_about_its_seed_is_reset_only_for_its_episodes():
    class Strict(Walk):
        seeds = []  # noqa: RUF012

        def reset(self, *, seed=None, options=None):
            self.seeds.append(seed)
            return super().reset(seed=seed)

    train(Strict, "run", 1, **NO_UPDATES)
    assert Strict.seeds == [episode_seed(0, "episode", 0, 0)]


def watch(starts, rewards):
    flags, seen = np.ones(starts.shape, bool), {"vector": starts[..., None]}
    clones = CloneWatch(starts.shape[1])
    rollout = Trajectory(seen, {}, seen, {"agent": rewards[..., None]}, *[flags] * 4)
    for t in range(len(starts)):
        clones(
            Trajectory(*[{k: x[[t]] for k, x in f.items()} for f in rollout[:4]], *[flags[[t]]] * 4)
        )


def test_chance_is_not_taken_for_likeness_but_shared_noise_after_a_fixed_start_is(capsys):
    rng = np.random.default_rng(0)
    for copies in [2, 3, 8, 64] * 10:
        watch(rng.integers(2, size=(24, copies)), rng.random((24, copies)) < rng.random())
    watch(rng.normal(size=(24, 4)), np.arange(24.0)[:, None].repeat(4, axis=1))
    assert not capsys.readouterr().err
    watch(np.zeros((12, 3)), rng.normal(size=(12, 1))[:, [0, 0, 0]])
    assert "same episodes" in capsys.readouterr().err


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

"""What a run guesses about an environment, and what it compares when it resumes."""

import json
import shutil
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium import wrappers as w

import tfddpg
from tests.helpers import NO_UPDATES, curves, made, train
from tests.probes import Doors, Spaces, Walk
from tfddpg.core.records import Requirements
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.make_up import arguments_of
from tfddpg.envs.source import EnvSource
from tfddpg.nn.inputs import Preprocessor
from tfddpg.run import guesses
from tfddpg.run.image_guesses import describe_inputs, guess_images
from tfddpg.storage.manifest import read_manifest


def showing(low, high, shape, values, dtype=np.float32):
    """An environment whose Box has these bounds, and whose values lie in that range."""
    declared = spaces.Box(low, high, shape, dtype)
    return w.TransformObservation(Spaces(spaces.Box(*values, shape, dtype)), lambda x: x, declared)


@pytest.mark.parametrize(
    ("env", "scale"),
    [
        (showing(-1e9, 1e9, (30, 20), (-1, 1)), None),
        (showing(-np.inf, np.inf, (50, 16), (0, 900)), None),
        (
            showing(
                0,
                np.ones((20, 1), np.float32) * np.arange(1, 21, dtype=np.float32),
                (20, 20),
                (0, 1),
            ),
            None,
        ),
        (showing(-1e4, 1e4, (30, 20), (0, 0)), None),
        (showing(0, 8, (24, 32), (0, 8)), (0, 8)),
        (showing(-1e9, 1e9, (64, 64), (-1, 1)), (0, 1)),
        (showing(0, 255, (20, 20, 3), (0, 1)), (0, 1)),
        (showing(0, 1, (3, 20, 20), (0, 255)), (0, 255)),
        (showing(0, np.inf, (20, 20, 1), (0, 255)), (0, 255)),
        (showing(0, 255, (20, 20), (0, 0)), (0, 255)),
        (showing(0, 10**6, (20, 20, 1), (3000, 3009), np.int32), (3000, 3009)),
    ],
)
def test_images_and_their_scale_are_guessed_from_bounds_and_first_values(env, scale):
    config = tfddpg.SACConfig(**guess_images(env, tfddpg.SACConfig()))
    images = Preprocessor(spec_of(env).solo.observation, config).images.values()
    assert [(x.low, x.high) for x in images] == ([scale] if scale else [])
    (line,) = describe_inputs(spec_of(env), config)
    assert (f"scaled from {scale[0]} to {scale[1]}" if scale else "as a table") in line


def test_the_users_word_wins_and_a_run_without_a_stored_guess_keeps_the_old_rule(capsys):
    table = showing(-1e9, 1e9, (30, 20), (-1, 1))
    named = guess_images(table, tfddpg.SACConfig(image_keys=["observation"]))
    assert named == {"image_range": {"observation": (0, 1)}}
    old = tfddpg.SACConfig.stored({"image_keys": None})
    assert Preprocessor(spec_of(table).solo.observation, old).images["image"].high == 1e9
    assert (old.hidden_masks, old.env_seeding) == (False, "each_episode")
    with pytest.raises(tfddpg.InputError, match="Did you mean observation"):
        guess_images(table, tfddpg.SACConfig(image_range={"observatio": (0, 1)}))
    train(showing(0, 255, (9, 9), (0, 3), np.uint8), "labels", 1, **NO_UPDATES)
    assert "image_range.observation=0,3" in capsys.readouterr().err


def test_a_guess_is_stored_and_the_settings_that_asked_for_it_still_resume_the_run():
    table = showing(-1e9, 1e9, (30, 20), (-1, 1))
    for steps in (2, 4):
        agent = train(table, "run", steps, image_keys=None, **NO_UPDATES)
    assert json.loads(Path("run/config.json").read_text())["config"]["image_keys"] == []
    assert np.ptp(agent.predict(np.stack([np.full((30, 20), x) for x in (-1, 1)]))[0]) > 1e-4


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (lambda: w.FlattenObservation(Doors("observation")), {"action_repeat": 2}),
        (partial(Doors, "observation"), {"wrappers": ["FlattenObservation"], "subprocesses": 1}),
    ],
)
def test_a_mask_that_a_wrapper_hides_is_obeyed(make, settings):
    evaluating = {"eval_every": 40, "eval_episodes": 3}
    assert train(make, "run", 40, "sac", **settings, **evaluating, **NO_UPDATES).policy.masked


class Misnamed(Spaces):
    def reset(self, **options):
        return super().reset(**options)[0], {"legal_actions": [0]}


@pytest.mark.parametrize(
    ("env", "settings", "said"),
    [
        (w.FlattenObservation(Doors("observation")), {"hidden_masks": False}, "beneath Flatten"),
        (Misnamed(action=spaces.Discrete(2)), {}, "info['legal_actions']"),
        (
            Spaces(spaces.Dict(mask=spaces.MultiBinary(2)), spaces.Discrete(2)),
            {},
            "observation.mask",
        ),
        *[(Doors(way), {}, None) for way in ("observation", "info", "method")],
        (Misnamed(), {}, None),
        (Spaces(spaces.Dict(a=spaces.Discrete(2), b=spaces.Text(5))), {}, "text (b) is left out"),
    ],
)
def test_what_is_not_used_is_named(env, settings, said, capsys):
    config = tfddpg.SACConfig(**settings)
    guesses.look_before_training([env := EnvSource(env).make_for(config)], [], config)
    GymBatch([env], 0, needs=Requirements(training=True)).reset()
    assert said in capsys.readouterr().err if said else not capsys.readouterr().err


def lake(row, limit=1.0):
    return w.ClipReward(gym.make("FrozenLake-v1", desc=["SF", row]), max_reward=limit)


def test_a_resume_compares_every_argument_unless_the_run_began_in_format_1(capsys):
    train(partial(lake, "HG"), "run", 2, "sac", **NO_UPDATES)
    for make, said in [(partial(lake, "FG"), "desc"), (partial(lake, "HG", 2.0), "max_reward")]:
        with pytest.raises(tfddpg.InputError, match=f"argument .*{said}"):
            train(make, "run", 4, "sac", **NO_UPDATES)
    old = read_manifest(Path("run/sac-2")).model_copy(update={"first_format": 1})
    Path("run/sac-2/manifest.json").write_bytes(old.to_bytes())
    for steps, row in [(4, "FG"), (6, "HG")]:
        assert train(partial(lake, row), "run", steps, "sac", **NO_UPDATES).time_step == steps
    train(partial(Walk, discrete=False), "bound", 2, **NO_UPDATES)
    train(partial(Walk, discrete=0), "bound", 4, **NO_UPDATES)
    assert "argument discrete was False, and is now 0" in capsys.readouterr().err


def test_an_argument_that_the_environment_fills_is_no_change():
    gym.register(
        "Noting-v0", lambda notes: w.TransformReward(Walk(), lambda r: notes.append(r) or r)
    )
    notes = []
    for steps in (2, 4, 6):
        assert train(lambda: gym.make("Noting-v0", notes=notes), "run", steps, **NO_UPDATES)
    del gym.registry["Noting-v0"]
    assert len(notes) >= 6


def test_arguments_are_described_alike_exactly_if_they_are_alike():
    def values():
        big = np.zeros(5000)
        return [
            1,
            1.0,
            True,
            "1",
            [1],
            {1: 2},
            {"1": 2},
            big,
            np.where(np.arange(5000) == 2500, 1, big),
            object(),
        ]

    ours, again = ([arguments_of(made(Walk), partial(Walk, x)) for x in values()] for _ in "12")
    assert ours == again and len({str(x) for x in ours}) == len(ours)


class Target(Walk):
    """Every third episode succeeds, and only then says so."""

    episodes = 0

    def step(self, action):
        *result, info = super().step(action)
        self.episodes += any(result[2:])
        return *result, {"is_success": True} if any(result[2:]) and not self.episodes % 3 else info


@pytest.mark.parametrize("subprocesses", [0, 1])
def test_success_is_counted_by_episode(subprocesses):
    seen, settings = [], {"eval_every": 10**6, "eval_episodes": 6, "subprocesses": subprocesses}
    train(Target, "run", 80, callback=seen.append, **settings, **NO_UPDATES)
    count, logged = sum(len(p.episodes) for p in seen), curves("run")
    expected = [n // 3 / n for n in range(3, count + 1)]
    assert [x for _, x in logged["rollout/success_rate"]] == pytest.approx(expected) != []
    assert logged["eval/success_rate"] == [(80, pytest.approx(1 / 3))]
    result = tfddpg.evaluate("run", Target, episodes=4, info="is_success")
    assert (result.successes, result.info) == ([0, 0, 1, 0], {"is_success": 0.25})
    assert tfddpg.evaluate("run", Walk, episodes=1).success_rate is None


def test_a_new_run_says_what_it_replaces_or_hides(run, capsys):
    shutil.copytree(run, "several/seed0")
    train(Walk, "several", 1, **NO_UPDATES)
    assert f"--dir {Path('several/seed0')}" in capsys.readouterr().err
    tfddpg.train("ddpg", Walk, steps=1, dir=run, config={"eval_every": 0}, overwrite=True)
    assert "which had done 300 steps" in capsys.readouterr().err

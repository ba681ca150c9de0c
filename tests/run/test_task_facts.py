"""What a run takes from an environment's spaces, and what it compares when it resumes."""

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
from tests.helpers import NO_UPDATES, curves, made, stored, train
from tests.probes import Doors, Spaces, Walk
from tfddpg.check.findings import findings
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.make_up import arguments_of
from tfddpg.envs.task import Task
from tfddpg.nn.inputs import Preprocessor
from tfddpg.run.image_settings import describe_inputs, image_settings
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
        (showing(0, 8, (24, 32), (0, 8)), None),
        (showing(0, 8, (48, 64), (0, 8)), "by its running mean"),
        (showing(-1e9, 1e9, (64, 64), (-1, 1)), "by its running mean"),
        (showing(0, 1, (3, 20, 20), (0, 255)), "by its running mean"),
        (showing(0, 255, (20, 20), (0, 0)), "by its running mean"),
        (showing(0, 255, (20, 20), (0, 9), np.uint8), "from 0 to 255"),
    ],
)
def test_the_space_decides_what_is_an_image(env, scale):
    config = tfddpg.SACConfig(**image_settings(spec_of(env), tfddpg.SACConfig()))
    (line,) = describe_inputs(spec_of(env), config)
    assert (f"scaled {scale}" if scale else "as a table") in line


@pytest.mark.parametrize("algorithm", ["sac", "ppo", "muzero"])
def test_an_image_of_floats_reaches_the_networks_alike_at_any_scale(algorithm):
    """Neither has the range that its bounds say. Uniform values have a deviation of 0.289."""
    picture = np.linspace(0, 1, 400, dtype=np.float32).reshape(1, 1, 20, 20)
    for low, high in (0, 0.01), (3000, 3255):
        task = Spaces(spaces.Box(low, high, (1, 20, 20)), spaces.Discrete(2))
        env = w.TransformObservation(task, lambda x: x, spaces.Box(0, 1, (1, 20, 20)))
        settings = {"policy": "MlpPolicy", "image_keys": ["observation"]}
        policy = train(env, f"run{low}", 20, algorithm, **settings).policy
        seen = policy.normalise({"image": low + (high - low) * picture})["image"]
        assert seen.numpy() == pytest.approx(0.5 + 0.25 * (picture - 0.5) / 0.289, abs=0.03)
        assert "policy/image_moments/mean" in stored(f"run{low}")


def test_the_users_word_on_images_wins():
    table = spec_of(showing(-1e9, 1e9, (30, 20), (-1, 1)))
    named = image_settings(table, tfddpg.SACConfig(image_keys=["observation"]))
    assert named == {"normalize_images": True}
    ranged = tfddpg.SACConfig(image_range={"observation": (0, 3)})
    assert image_settings(table, ranged) == {}
    assert Preprocessor(table.solo.observation, ranged).images["image"].high == 3
    with pytest.raises(tfddpg.InputError, match="Did you mean observation"):
        image_settings(table, tfddpg.SACConfig(image_range={"observatio": (0, 1)}))


def test_check_finds_labels_in_an_image_of_bytes():
    advice = [x.settings for x in findings(showing(0, 255, (9, 9), (0, 3), np.uint8))]
    assert ("image_range.observation=0,3",) in advice


def test_a_table_is_stored_as_one_and_the_settings_that_asked_for_it_still_resume_the_run():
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


class Forgiving(Doors):
    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


class Misnamed(Spaces):
    def step(self, action):
        return *super().step(action)[:4], {"legal_actions": [0]}


@pytest.mark.parametrize(
    ("env", "settings", "said"),
    [
        (
            w.FlattenObservation(Forgiving("observation")),
            {"hidden_masks": False},
            "beneath Flatten",
        ),
        (Misnamed(action=spaces.Discrete(2)), {}, "info['legal_actions']"),
        (
            Spaces(spaces.Dict(mask=spaces.MultiBinary(2)), spaces.Discrete(2)),
            {},
            "observation.mask",
        ),
        *[(Doors(way), {}, None) for way in ("observation", "info", "method")],
        (Misnamed(), {}, None),
    ],
)
def test_check_names_a_mask_that_is_not_used(env, settings, said):
    found = findings(Task(env).make(tfddpg.SACConfig(**settings)))
    about_masks = [each.text for each in found if "looks like an action mask" in each.text]
    assert [said in text for text in about_masks] == ([True] if said else [])


def test_text_that_is_left_out_is_named(capsys):
    train(Spaces(spaces.Dict(a=spaces.Discrete(2), b=spaces.Text(5))), "run", 1, **NO_UPDATES)
    assert "text (b) is left out" in capsys.readouterr().err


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

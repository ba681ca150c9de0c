"""Settings as people type them: each is read as it was meant, or questioned."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import new_settings
from tfddpg import DDPGConfig, InputError, PPOConfig, SACConfig
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.core import other_names
from tfddpg.core.config_file import read_assignments, read_config
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.experiments.search_spaces import Space


def from_file(text, kind="yaml"):
    Path(f"mine.{kind}").write_text(text, "utf-8")
    return read_config(f"mine.{kind}")


def both_ways(name, text):
    yield lambda: DDPGConfig.layered(from_file(f"{name}: {text}\n"))
    yield lambda: DDPGConfig.layered(read_assignments([f"{name}={text}"]))


@pytest.mark.parametrize(
    ("name", "text", "ways"),
    [
        ("steps", "100.000", [100_000, 100]),
        ("steps", "100,000", [100_000]),
        ("steps", "1.000.000", [1_000_000]),
        ("steps", "1 000 000", [1_000_000]),
        ("steps", "1'000", [1000]),
        ("steps", "2.500", [2500]),
        ("gamma", "0,99", [0.99]),
        ("learning_rate", "2,5e-4", [0.00025]),
        ("net_arch", "1,024", [(1024,), (1, 24)]),
        ("net_arch", "1,536", [(1536,), (1, 536)]),
        ("net_arch", "[2,048]", [(2048,), (2, 48)]),
        ("net_arch", "1.000", [(1000,), (1,)]),
        ("noise_sigma", "0,2", [0.2, (0, 2)]),
    ],
)
def test_a_doubtful_number_is_questioned_and_each_answer_works(name, text, ways):
    for read in both_ways(name, text):
        with pytest.raises(InputError) as refusal:
            read()
        answers = re.search(r"[Ww]rite (.*?)\.? \(", str(refusal.value))[1].split(" or ")
        got = [getattr(again(), name) for answer in answers for again in both_ways(name, answer)]
        assert got[::2] == got[1::2] == ways


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("net_arch", "512,1,024"),
        ("net_arch", "[64, true]"),
        ("net_arch", "[64, 1.000]"),
        ("net_arch", "64,1.000"),
        ("resize", "1,024"),
        ("conv_layers", "[[32, 3, on]]"),
        ("noise_sigma", "[0.1, false]"),
        ("lr_schedule", "[[0, 1], [100.000, 0.1]]"),
        ("lr_schedule", "[[0, true]]"),
        ("image_range", "{observation: [0, true]}"),
        ("env_kwargs", "{sizes: [1,000, 2,000]}"),
        ("env_kwargs", "{size: 1,000}"),
        ("steps", "!!int 100.000"),
    ],
)
def test_no_part_of_a_setting_becomes_another_number(name, text):
    for read in both_ways(name, text):
        with pytest.raises(InputError, match=r"write|true or false|is no int|whole number"):
            read()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("net_arch", "400,300", (400, 300)),
        ("net_arch", "64,128,256", (64, 128, 256)),
        ("net_arch", "[8,128]", (8, 128)),
        ("crop", "0,0,100,100", (0, 0, 100, 100)),
        ("noise_sigma", "0.1,0.05", (0.1, 0.05)),
        ("lr_schedule", "[[0,1],[100,0.05],[200,0]]", ((0, 1), (100, 0.05), (200, 0))),
        ("batch_size", "256.0", 256),
        ("steps", "100_000", 100_000),
        ("gamma", "1.000", 1),
    ],
)
def test_a_plain_number_is_read(name, text, value):
    assert [getattr(read(), name) for read in both_ways(name, text)] == [value, value]


def test_json_toml_and_python_are_held_to_the_same():
    files = from_file('{"steps": 100.000}', "json"), from_file("steps = 100.000", "toml")
    switches = {"steps": np.True_}, {"net_arch": (8, np.True_)}, {"net_arch": np.ones(2, bool)}
    for settings in *files, *switches, {"steps": "100.000"}, {"net_arch": "1,024"}:
        with pytest.raises(InputError, match=r"so write|true or false"):
            DDPGConfig(**settings)


@pytest.mark.parametrize(
    "text",
    [
        "gamma:\t0.9\nnet_arch:\t[8]\t\n",
        "gamma: 0.9\t# discount\n\t\n\t# widths\nnet_arch: [\t8\t]\n",
        "gamma\t: 0.9\nnet_arch:\n  -\t8\n",
        '{\n\t"gamma": 0.9,\n\t"net_arch": [8]\n}\n',
        "{gamma: 0.9, net_arch:[8]}\n\t",
        "gamma: !!float 9e-1\nnet_arch: [!!int 8]\n",
    ],
)
def test_valid_yaml_is_read(text):
    assert from_file(text) == {"gamma": 0.9, "net_arch": [8]}


def test_a_tab_stays_in_text_and_is_named_where_yaml_forbids_it():
    text = "env_kwargs:\n  a: 'x\ty'\n  b: x\ty\n  c: |\n    #\n    \t#\t\n"
    assert from_file(text) == {"env_kwargs": {"a": "x\ty", "b": "x\ty", "c": "#\n\t#\t\n"}}
    with pytest.raises(InputError, match="line 2 is indented with a tab"):
        from_file("env_kwargs:\n\tg: 3\n")


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("yaml", "gamma:\xa00.9\ntau: 1\n", "Line 1 has a no-break space"),
        ("toml", "gamma =\xa00.9\n", "Line 1 has a no-break space"),
        ("yaml", "env_kwargs: {g:3}", "needs a space after its colon"),
        ("json", "{\n// mine\n}", "That line is '// mine'"),
    ],
)
def test_a_refusal_shows_the_line_at_fault(kind, text, cause):
    with pytest.raises(InputError, match=cause):
        from_file(text, kind)


@pytest.mark.parametrize(
    ("kind", "settings", "advice"),
    [
        (PPOConfig, {"n_timesteps": 1}, "Did you mean steps?"),
        (PPOConfig, {"total-timestep": 1}, "Did you mean steps?"),
        (PPOConfig, {"frame_skip": 4}, "Did you mean action_repeat?"),
        (PPOConfig, {"num_steps": 128}, "Did you mean n_steps?"),
        (PPOConfig, {"rollout_fragment_length": 1}, "Did you mean n_steps?"),
        (SACConfig, {"rollout_fragment_length": 1}, "Did you mean train_freq?"),
        (PPOConfig, {"train_batch_size": 4000}, "n_steps x num_envs"),
        (SACConfig, {"train_batch_size": 256}, "Did you mean batch_size?"),
        (SACConfig, {"policy_noise": 0.2}, "nothing of the kind"),
        (PPOConfig, {"env": "CartPole-v1"}, "--env"),
        (PPOConfig, {"CartPole-v1": {}}, "needs n_timesteps or policy in one"),
        (PPOConfig, {"clip_range": "lin_0.2"}, "clip_range=0.2 and clip_schedule=linear"),
        (PPOConfig, {"max_grad_norm": "none"}, "write null"),
    ],
)
def test_other_libraries_names_lead_to_ours(kind, settings, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        kind(**settings)


def test_every_name_that_is_offered_is_a_setting():
    known = {name for algorithm in ALGORITHMS for name in config_class(algorithm).model_fields}
    assert {ours.partition("=")[0] for ours in other_names._THEIRS} <= known


def test_a_search_space_draws_by_the_type_of_each_setting():
    text = "batch_size: {low: 1e1, high: 1e3}\ngamma: {low: 0, high: 1}\n"
    space = Space(from_file(text + "env_kwargs:\n  tariff: [{7: 1}]\n"), PPOConfig())
    sizes, gammas, tariffs = space.distributions.values()
    assert repr([sizes.low, sizes.high, gammas.low, gammas.high]) == "[10, 1000, 0.0, 1.0]"
    config = PPOConfig.layered(space.settings({"env_kwargs.tariff": tariffs.choices[0]}))
    assert config.env_kwargs["tariff"] == {7: 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("batch_size: {low: 8, high: 10.000}", "write 10000 or 10"),
        ("batch_size: [512, 1,024]", "write 1024"),
        ("batch_size: [64, 1.000]", "write 1000 or 1"),
        ("gamma: {low: 0, high: true}", "true or false"),
        ("gamma: {min: 0, max: 1}", "A range has low, high"),
        ("num_envs: [1, 1000000]", "is limited to"),
    ],
)
def test_a_search_space_is_questioned_too(text, message):
    with pytest.raises(InputError, match=message):
        Space(from_file(text), PPOConfig())


def test_evaluating_in_place_gives_one_environment_the_whole_rollout_of_a_preset():
    spec = spec_of(EnvSource("CartPole-v1").make({}, None))
    config = new_settings(PPOConfig, "BlindCartPole-v0", spec, {"eval_in_place": True})
    assert (config.num_envs, config.n_steps) == (1, 32 * 64)

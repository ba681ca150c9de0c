"""Stable-Baselines3's defaults, and RL Zoo's files."""

import json
from pathlib import Path

import gymnasium as gym
import pytest
import yaml

import tfddpg
from tests.helpers import ROOT, new_settings
from tests.probes import Spaces
from tfddpg import InputError
from tfddpg.algorithms.registry import config_class
from tfddpg.cli.settings import gather
from tfddpg.core.config_file import read_config
from tfddpg.core.python_text import read_python
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.ports.configs.zoo.entries import translate
from tfddpg.run.settings import explicit_settings, resumed_settings

DEFAULTS = json.loads((ROOT / "tests" / "stored" / "sb3-defaults.json").read_text())
THEIR_FILES = ROOT.parent / "shared" / "rl-zoo"
FILE = """
default: &usual
  n_timesteps: !!float 2e3
  policy: 'MlpPolicy'
atari:
  <<: *usual
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper: {noop_max: 5, screen_size: 42}
  frame_stack: 3
CartPole-v1:
  <<: *usual
  n_envs: 2
  learning_rate: lin_5e-3
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  policy_kwargs: "dict(activation_fn=nn.ELU,
                       net_arch=dict(pi=[7], vf=[9, 9]),
                  )"
"""


def resolved(algorithm, config, env=None):
    explicit = explicit_settings(algorithm, config, env)
    picture = gym.spaces.Box(0, 255, (36, 36, 1), "uint8")
    return new_settings(config_class(algorithm), "task", spec_of(Spaces(picture)), explicit)


def from_entry(algorithm, **entry):
    Path("zoo.yml").write_text(yaml.safe_dump({"default": {"n_timesteps": 100, **entry}}))
    return resolved(algorithm, "zoo.yml")


@pytest.mark.parametrize("model", DEFAULTS)
def test_preset_sb3_has_the_values_that_stable_baselines3s_models_hold(model):
    algorithm, policy = model.split()
    config = resolved(algorithm, {"preset": "sb3", "policy": policy})
    ours = json.loads(json.dumps({name: getattr(config, name) for name in DEFAULTS[model]}))
    assert ours == DEFAULTS[model] and len(ours) >= 18


@pytest.mark.parametrize(
    ("settings", "start", "learnt"),
    [
        ({"ent_coef": "auto", "target_entropy": "auto"}, 1, True),
        ({"ent_coef": "auto_0.1"}, 0.1, True),
        ({"ent_coef": 0.1}, 0.1, False),
        ({"ent_coef": 0.1, "learn_ent_coef": True}, 0.1, True),
        ({"ent_coef": 0.1, "preset": "none"}, 0.1, True),
    ],
)
def test_a_temperature_means_what_it_means_there(settings, start, learnt):
    config = resolved("sac", {"preset": "sb3"} | settings)
    assert (config.ent_coef, config.learn_ent_coef, config.target_entropy) == (start, learnt, None)


def test_the_ported_configs_keep_their_values_and_resume_runs_of_the_release():
    ddpg = resolved("ddpg", tfddpg.SB3AlgorithmBaseConfig())
    assert (ddpg.net_arch, ddpg.layer_norm, ddpg.n_steps) == ((256, 256), True, 3)
    assert (ddpg.noise_sigma, ddpg.learning_starts, ddpg.output_init) == (0.2, 1000, 3e-3)
    layers = [tfddpg.SB3SACConfig(), {"ent_coef": 0.1}]
    sac = resolved("sac", layers)
    assert sac.learn_ent_coef and sac.output_init == 3e-3
    before, explicit = sac.to_json() | {"preset": "sb3"}, explicit_settings("sac", layers)
    assert resumed_settings(tfddpg.SACConfig, before, explicit, "run")[1] == {}


def test_the_entry_is_the_tasks_or_ataris_or_the_default(capsys):
    Path("ppo.yml").write_text(FILE)
    for env in ("CartPole-v1", "gymnasium:CartPole-v1", gym.make("CartPole-v1"), None):
        own = resolved("ppo", "ppo.yml", env)
        assert (own.steps, own.num_envs, own.preset, own.n_steps) == (2000, 2, "sb3", 2048)
    assert (own.learning_rate, own.lr_schedule, own.activation) == (5e-3, "linear", "elu")
    assert (own.net_arch, own.critic_net_arch) == ((7,), (9, 9))
    assert (own.normalize_observations, own.normalize_rewards) == (True, False)
    game = resolved("ppo", "ppo.yml", "ALE/Pong-v5")
    assert (game.atari_preprocessing, game.atari_noop_max) == (True, 5)
    assert (game.resize, game.frame_stack) == ((42, 42), 3)
    assert resolved("ppo", "ppo.yml", "CartPole-v0").num_envs == 1
    assert "entry default" in (said := capsys.readouterr().err) and "It has CartPole-v1" in said


def test_a_file_with_no_entry_that_applies_is_refused(command):
    Path("ppo.yml").write_text(FILE.replace("default", "Acrobot-v1"))
    status, _, said = command("train", "ppo", "--env", "CartPole-v0", "--config", "ppo.yml")
    assert status == 2 and "neither an entry for CartPole-v0 nor a `default`" in said


def test_the_command_trains_by_an_entry_and_resumes_by_its_folder(command):
    Path("dqn.yml").write_text("Acrobot-v1: {n_timesteps: 40, gamma: 0.5, batch_size: 3}")
    usual = "train", "dqn", "--config", "dqn.yml", "--dir", "run", "--eval-every", 0
    assert command(*usual, "--env", "Acrobot-v1", "--set", "batch_size=5")[0] == 0
    assert (config := tfddpg.load("run").config).batch_size == 5 and config.gamma == 0.5
    assert "Done: 80 steps" in command(*usual, "--steps", 80)[1]


@pytest.mark.parametrize(
    ("text", "assigned"),
    [
        (
            "default: {n_timesteps: 9, policy_kwargs: 'dict(net_arch=[5])'}",
            "policy_kwargs=dict(net_arch=[7])",
        ),
        ("policy_kwargs: {net_arch: [5]}", "net_arch=[7]"),
    ],
)
def test_an_assignment_wins_over_a_file_whichever_has_policy_kwargs(text, assigned):
    Path("given.yml").write_text(text)
    assert list(gather("given.yml", [assigned], {}, "dqn")["net_arch"]) == [7]


def test_meanings_are_translated():
    ou = from_entry("ddpg", noise_type="ornstein-uhlenbeck", noise_std=0.5, train_freq=[3, "step"])
    assert (ou.noise_theta, ou.noise_sigma) == pytest.approx((0.15 * 0.01, 0.5 * 0.01**0.5))
    assert (ou.noise, ou.train_freq) == ("ou", 3)
    assert not from_entry("sac", ent_coef=0.1).learn_ent_coef
    assert from_entry("sac", ent_coef="auto").learn_ent_coef
    relabelling = "dict(goal_selection_strategy='final', n_sampled_goal=2)"
    her = from_entry("tqc", replay_buffer_class="HerReplayBuffer", replay_buffer_kwargs=relabelling)
    assert (her.her, her.goal_selection_strategy, her.n_sampled_goal) == (True, "final", 2)
    optimiser = "dict(optimizer_class=RMSpropTFLike, optimizer_kwargs=dict(eps=1e-3))"
    a2c = from_entry("a2c", policy_kwargs=optimiser)
    assert (a2c.rms_prop_tf_like, a2c.rms_prop_eps) == (True, 1e-3)
    wrappers = [
        {"rl_zoo3.wrappers.FrameSkip": {"skip": 2}},
        {"gymnasium.wrappers.time_limit.TimeLimit": {"max_episode_steps": 5}},
        "minigrid.wrappers.FlatObsWrapper",
    ]
    wrapped = from_entry("ppo", env_wrapper=wrappers, clip_range="lin_0.1", clip_range_vf=-1)
    assert (wrapped.action_repeat, wrapped.clip_schedule, wrapped.clip_range_vf) == (
        2,
        "linear",
        None,
    )
    assert wrapped.wrappers == (
        {"TimeLimit": {"max_episode_steps": 5}},
        "minigrid.wrappers:FlatObsWrapper",
    )


def test_all_that_cannot_be_honoured_is_named():
    entry = {
        "train_freq": [1, "episode"],
        "env_wrapper": ["rl_zoo3.wrappers.HistoryWrapper", "nowhere.Filter"],
        "normalize": "dict(clip_obs=5)",
        "callback": "mine.Callback",
        "noise_type": "normal",
        "noise_std": 0.1,
        "policy_kwargs": "dict(optimizer_class=th.optim.SGD)",
    }
    with pytest.raises(InputError) as refusal:
        from_entry("sac", **entry)
    named = "episode HistoryWrapper nowhere.Filter clip_obs callback noise_type SGD"
    assert all(word in str(refusal.value) for word in named.split())


@pytest.mark.parametrize(
    "text",
    [
        "dict(a=open('ran', 'w'))",
        "__import__('pathlib').Path('ran').touch()",
        "dict(**{'a': 1})",
        "[open('ran', 'w').name for _ in 'a']",
        "dict(a=open('ran', 'w').name)",
        "dict(a=2**2**99)",
        "dict(a=",
        "[" * 500,
    ],
)
def test_text_is_never_run(text):
    with pytest.raises(InputError, match="never run"):
        read_python(text, "policy_kwargs")
    assert not Path("ran").exists()


@pytest.mark.skipif(not THEIR_FILES.is_dir(), reason="RL Zoo's own files are not here")
def test_every_entry_of_the_zoos_own_files_resolves_or_names_what_it_lacks():
    count = 0
    for path in THEIR_FILES.glob("*.yml"):
        for task, entry in read_config(path).items():
            algorithm = entry.get("model_class", path.stem)
            settings, lacks = translate(entry, algorithm, task)
            assert all(
                x.startswith(("env_wrapper", "train_freq", "online_sampling")) for x in lacks
            )
            assert resolved(algorithm, settings).steps == entry["n_timesteps"]
            count += 1
    assert count > 150

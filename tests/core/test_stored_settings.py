"""A setting that a stored run lacks, or holds as null, keeps the meaning that it had."""

import json

import pytest

from tests.helpers import ROOT
from tfddpg.algorithms.registry import config_class
from tfddpg.run.settings import resumed_settings
from tfddpg.storage.upgrade import upgraded

#: Each algorithm's defaults, as commit 85f6c7e stored them.
RELEASED = json.loads((ROOT / "tests" / "core" / "released-settings.json").read_text())
#: What the release did, in the terms of each setting that has come since.
AS_RELEASED = {
    "action_repeat": 1,
    "wrappers": [],
    "step_in_main": False,
    "pad_spaces": False,
    "absorbed_wrappers": None,
    "hidden_masks": False,
    "env_seeding": "each_episode",
    "exact_arguments": False,
    "eval_share": None,
    "image_range": {},
    "normalize_images": False,
    "normalize_pixels": False,
    "grow_value_range": False,
    "robust_normalizers": False,
    "single_agent": False,
    "her_checks_rewards": False,
    "weight_averaging": 0,
    "critic_bins": 0,
    "normalize_rewards": False,
    "cost_limit": {},
    "penalty_factor": 0,
    "shield": None,
    "baseline": None,
    "eval_env_kwargs": {},
    "eval_options": [],
    "observation_names": [],
    "action_names": [],
    "kl_ceiling": None,
    "balance_action": False,
    "first_gamma": None,
    "gamma_warmup": 50_000,
    "min_with_online": False,
    "min_after_ending": False,
    "recency_after": 0,
    "sensor_span": None,
    "rate_by": "wins",
    "log_barrier": False,
    "magnet_coef": 0,
    "magnet_rate": 0.08,
    "recurrent": False,
    "eval_search": None,
    "eval_policy_temperature": None,
    # These have no effect on a released run's actions, or without `recurrent`.
    "sampled_actions": 16,
    "gru_size": 64,
    "sequence_length": 16,
    "noise_hold": 1,
    "critic_warmup": 0,
    "critic_warmup_steps": 0,
    "dataset_columns": {},
    "end_by_clock": False,
    "max_image_side": None,
    "center_images": False,
    "features_activation": "relu",
    "training_mode": False,
    "auxiliary": None,
    "lr_schedule": "constant",
    "noise_schedule": "constant",
    "action_penalty": 0,
    "policy_temperature": 1.0,
    "policy_delay": 1,
    "n_step_recency": None,
    "sample_recency": 1,
    "output_init": 3e-3,
    "dense_blocks": 0,
    "symmetries": False,
    "eval_simulations": None,
    "hidden_state": "learnt",
    "learn_rules": False,
    "shared_reward": False,
    "one_hot_action": False,
    "tuple_agents": False,
    "team_reward": "own",
    "standardize_rewards": False,
    "critic_gain": 1.0,
    "eval_deterministic": True,
    "her": False,
    "dataset": None,
    "atari_preprocessing": False,
    # These have no effect without the three above.
    "goal_selection_strategy": "future",
    "n_sampled_goal": 4,
    "her_extra_reward": True,
    "her_terminated": True,
    "dataset_share": 0.5,
    "imitation": 0.0,
    "imitation_updates": 60_000,
    "atari_noop_max": 30,
    "atari_life_loss": True,
    "atari_clip_reward": True,
    **{f"{n}_{part}": None for n in ("actor", "critic") for part in ("encoder", "torso", "head")},
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_run_keeps_its_settings_and_gets_the_old_behaviour_of_new_ones(name):
    """A new setting fails this until `AS_RELEASED` says what runs did without it."""
    old = RELEASED[name] | {"env_kwargs": {"size": 3}}
    stored = upgraded({"format_version": 1, "config": old, "parts": {}})["config"]
    config, changes = resumed_settings(config_class(name.partition("-")[0]), stored, {}, "run")
    now = config.to_json()
    assert now.pop("eval_min_interval") and config.eval_interval == old["eval_every"]
    assert changes == {}
    assert now == {key: AS_RELEASED.get(key, "unknown") for key in now} | old | {
        "eval_max_steps": None
    }

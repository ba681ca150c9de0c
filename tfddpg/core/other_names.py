"""What Stable-Baselines3, RL Zoo, RLlib and CleanRL call our settings, for "Did you mean"."""

import difflib
import re
from collections.abc import Collection

from tfddpg.core.errors import suggestion

#: By our setting, with its value where theirs is a switch for that. Algorithms have only some of
#: these settings, and a name stands for the first that the algorithm has.
_THEIRS = {
    "steps": "n_timesteps total_timesteps timesteps total_steps num_timesteps num_env_steps "
    "timesteps_total max_steps",
    "num_envs": "n_envs nenvs num_envs_per_env_runner num_envs_per_worker n_rollout_threads",
    "workers": "num_workers num_env_runners num_rollout_workers",
    "subprocesses": "vec_env vec_env_cls",
    "env_kwargs": "env_config",
    "wrappers": "env_wrapper wrapper_class wrapper_kwargs",
    "action_repeat": "frame_skip frameskip",
    "frame_stack": "n_stack framestack stack_size",
    "max_episode_steps": "horizon time_limit",
    "greyscale": "grayscale",
    "resize": "dim screen_size",
    "device": "cuda num_gpus num_gpus_per_learner",
    "threads": "num_threads",
    "deterministic_ops": "torch_deterministic",
    "progress": "verbose progress_bar",
    "log_every": "log_interval",
    "log_info": "info_keywords",
    "video_every": "capture_video",
    "checkpoint_every": "save_freq checkpoint_freq checkpoint_frequency",
    "keep_checkpoints": "num_to_keep keep_checkpoints_num",
    "eval_every": "eval_freq evaluation_interval",
    "eval_episodes": "n_eval_episodes evaluation_duration",
    "eval_num_envs": "n_eval_envs",
    "init_from": "trained_agent",
    "normalize_observations": "normalize norm_obs observation_filter",
    "normalize_rewards": "norm_reward",
    "net_arch": "fcnet_hiddens actor_hiddens hidden_size hidden_sizes",
    "critic_net_arch": "critic_hiddens",
    "activation": "activation_fn fcnet_activation",
    "conv_layers": "conv_filters",
    "share_encoder": "share_features_extractor vf_share_layers",
    "encoder": "features_extractor_class custom_model",
    "recurrent": "use_lstm",
    "gru_size": "lstm_cell_size lstm_hidden_size",
    "sequence_length": "max_seq_len",
    "learning_rate": "lr actor_lr policy_lr",
    "critic_learning_rate": "critic_lr q_lr",
    "lr_schedule=linear": "anneal_lr",
    "gamma": "discount discount_factor",
    "gae_lambda": "lambda lambda_ lam",
    "clip_range": "clip_param clip_coef cliprange",
    "clip_range_vf": "vf_clip_param clip_vloss",
    "ent_coef": "entropy_coeff entropy_coef alpha initial_alpha",
    "ent_schedule": "entropy_coeff_schedule",
    "learn_ent_coef": "autotune",
    "vf_coef": "vf_loss_coeff value_loss_coef",
    "max_grad_norm": "grad_clip",
    "normalize_advantage": "norm_adv",
    "target_kl": "kl_target",
    "n_epochs": "update_epochs num_epochs num_sgd_iter noptepochs ppo_epoch",
    "batch_size": "minibatch_size sgd_minibatch_size num_minibatches nminibatches",
    "buffer_size": "capacity replay_buffer_config replay_buffer_size",
    "learning_starts": "num_steps_sampled_before_learning_starts",
    "train_freq": "train_frequency rollout_fragment_length",
    "n_steps": "num_steps rollout_fragment_length n_step",
    "gradient_steps": "training_intensity",
    "policy_delay": "policy_frequency",
    "target_update_interval": "target_network_frequency target_network_update_freq",
    "n_critics": "twin_q",
    "noise": "noise_type action_noise",
    "noise_sigma": "noise_std exploration_noise",
    "target_policy_noise": "policy_noise target_noise",
    "target_noise_clip": "noise_clip",
    "her": "replay_buffer_class hindsight",
    "dataset": "offline_data input_",
    "exploration_initial_eps": "start_e",
    "exploration_final_eps": "end_e",
    "n_quantiles": "num_quantiles",
    "dueling": "duelling",
    "priority_alpha": "prioritized_replay_alpha",
    "priority_beta": "prioritized_replay_beta",
}
#: What is no setting here, or is not one alone.
_ELSEWHERE = {
    "env env_id env_name": "Name the environment with --env, or in Python with env=.",
    "algo algorithm": "Name the algorithm first, as in `tfddpg train ppo`.",
    "dir log_dir logdir log_folder tensorboard_log exp_name": "A run's files and logs go to its "
    "folder. Name it with --dir, or in Python with dir=.",
    "seeds": "Set seed, or train several with --seeds.",
    "callback callbacks": "Pass callbacks from Python, as tfddpg.train(..., callback=...).",
    "models": "Pass models from Python, as tfddpg.train(..., models=...).",
    "minutes": "It limits one command, so it is no setting. Pass --minutes or minutes=.",
}
NO_LOGS = (
    "This algorithm cannot learn from a log. sac, td3, ddpg and dqn can. For ppo or a2c, clone the "
    "log with bc, and go on from that run with --init-from."
)


def advice(name: str, known: Collection[str]) -> str:
    """A sentence, with a space before it, on what an unknown name may stand for. Or nothing."""
    plain = name.lower().strip("- ").replace("-", "_")
    if re.search(r"-v\d+$", name):
        return " A file with a block for each task needs n_timesteps or policy in one, as RL Zoo's."
    if plain in ("train_batch_size", "train_batch_size_per_learner"):
        if "n_epochs" in known:
            return " A rollout has n_steps x num_envs steps, and each update takes batch_size."
        plain = "batch_size"
    if plain not in known:
        for names, sentence in _ELSEWHERE.items():
            if plain in names.split():
                return f" {sentence}"
    meanings: dict[str, str] = {}
    for ours, theirs in _THEIRS.items():
        if ours.partition("=")[0] in known:
            meanings = dict.fromkeys(theirs.split(), ours) | meanings
    if plain not in meanings and any(plain in theirs.split() for theirs in _THEIRS.values()):
        return " This algorithm has nothing of the kind."  # a name that looks alike would mislead
    meanings |= {ours: ours for ours in known}
    near = difflib.get_close_matches(plain, meanings, n=1, cutoff=0.85)
    return f" Did you mean {meanings[near[0]]}?" if near else suggestion(plain, known)


def hint_on_value(name: str, value: object, known: Collection[str]) -> str:
    """The same for a value that only those libraries take."""
    text, schedule = str(value).lower(), {"learning_rate": "lr", "clip_range": "clip"}.get(name)
    if f"{schedule}_schedule" in known and (text.startswith("lin_") or callable(value)):
        start = text.removeprefix("lin_") if isinstance(value, str) else "NUMBER"
        return f" Set {name}={start} and {schedule}_schedule=linear."
    if isinstance(value, str) and text == "none":
        return " For no value, write null."
    if name == "train_freq" and isinstance(value, list | tuple):
        return " It counts steps, so give one number, such as the length of an episode."
    if name == "policy" and "lstm" in text and "recurrent" in known:
        return " For a memory, set recurrent=true."
    return ""

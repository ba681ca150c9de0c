team_preset:
  num_envs: 16
  train_freq: 2
  gradient_steps: 8
  eval_min_interval: 20_000
  when:
    many_groups: {pad_spaces: true}

presets:
  simple_speaker_listener_v4: &particles
    steps: 60_000
    num_envs: 8
    train_freq: 2
    gradient_steps: 8
    batch_size: 128
    learning_rate: 3.0e-3
    gamma: 0.9
    tau: 0.02
    use_state: false # it is the observations again, which mpe2 would compute a second time
    eval_min_interval: 20_000
  simple_adversary_v3:
    <<: *particles
    gradient_steps: 4
  simple_spread_v4: &spread
    <<: *particles
    steps: 100_000
    num_envs: 16
    batch_size: 256
    share_policy: true
    n_steps: 3
    logit_penalty: 1.0e-2
    learning_starts: 2_000
  TFSpread-v0:
    <<: *spread
    steps: 480_000
    num_envs: 32
    train_freq: 5
    learning_starts: 5_000
    eval_min_interval: 40_000
    eval_episodes: 100
  Rally-v0:
    steps: 200_000
    num_envs: 16
    train_freq: 2
    gradient_steps: 8
    batch_size: 128
    n_steps: 5
    gamma: 0.97
    share_policy: true
    learning_starts: 10_000
    normalize_observations: true
    normalize_rewards: true
    eval_min_interval: 20_000

# For QMIX and VDN.
team_preset:
  steps: 1_000_000
  num_envs: 32
  train_freq: 2
  gradient_steps: 4
  n_steps: 5
  gamma: 0.95
  learning_rate: 1.0e-3
  sample_recency: 2.0
  target_update_interval: 1_000
  exploration_final_eps: 0.1
  learning_starts: 5_000
  share_policy: alike
  identify_agents: true
  eval_min_interval: 50_000
  log_every: 10_000
  when:
    many_groups: {pad_spaces: true}

team_image_preset:
  num_envs: 4
  train_freq: 2
  tau: 1.0
  max_image_side: 64
  share_policy: alike
  identify_agents: true
  when:
    many_groups: {pad_spaces: true}

# For every algorithm that learns Q functions from a replay.
image_preset:
  batch_size: 32
  buffer_size: 100_000
  learning_rate: 3.0e-4
  tau: 0.01
  features_dim: 64
  log_every: 250

goal_preset:
  n_steps: 1 # the later steps of a window were taken for another goal
  gamma: 0.95
  tau: 0.03
  sample_recency: 1.0
  when: &normalised
    builtin_encoder: {normalize_observations: true}

dataset_preset:
  layer_norm: true
  when: *normalised

ported_preset:
  extends: true
  share_encoder: false

sb3_preset:
  her_extra_reward: false
  her_terminated: false

probe_preset: # the probes' known values then come without a normaliser's noise
  extends: true
  normalize_observations: false
  normalize_rewards: false

search_space:
  extends: true
  tau: {low: 0.002, high: 0.05, log: true}
  n_steps: [1, 3, 5]

# For every algorithm that learns from a log alone.
image_preset:
  batch_size: 64
  features_dim: 64

goal_preset: {}
dataset_preset: {}
fast_settings: {}
sb3_preset: null

probe_preset:
  net_arch: [32, 32]
  batch_size: 32
  train_freq: 10
  learning_rate: 3.0e-3
  tau: 0.2

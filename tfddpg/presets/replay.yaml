# For every algorithm that learns from a replay.
probe_preset:
  net_arch: [32, 32]
  batch_size: 32
  learning_starts: 100
  train_freq: 10
  learning_rate: 3.0e-3
  tau: 0.2

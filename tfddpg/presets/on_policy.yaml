# For every algorithm that learns from rollouts.
probe_preset:
  net_arch: [32, 32]
  n_steps: 10
  batch_size: 16
  learning_rate: 5.0e-3

# The paper's settings need a million updates. These carry values further in each.
vector_preset:
  steps: 20_000
  net_arch: [128, 128]
  layer_norm: true
  learning_rate: 1.0e-3
  lr_schedule: linear
  gamma: 0.997
  n_steps: 5
  tau: 0.05
  target_policy_noise: 0.05

presets: {}

search_space:
  learning_rate: {low: 1.0e-4, high: 5.0e-3, log: true}
  gamma: [0.9, 0.95, 0.98, 0.99, 0.995]
  alpha: {low: 0.1, high: 10.0, log: true}

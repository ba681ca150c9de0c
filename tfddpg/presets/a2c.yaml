vector_preset: {}
fast_settings: {}
fast_image_preset: {}

image_preset:
  n_steps: 32
  activation: relu
  features_dim: 128
  normalize_rewards: true

atari_preset: # RL Zoo's
  steps: 10_000_000
  num_envs: 16
  net_arch: []
  ent_coef: 0.01
  vf_coef: 0.25
  rms_prop_tf_like: true
  eval_min_interval: 250_000

presets:
  CartPole-v1:
    only: vectors
    steps: 300_000
    num_envs: 8
    lr_schedule: linear

probe_preset:
  net_arch: [32, 32]
  n_steps: 2
  learning_rate: 2.0e-3

search_space:
  learning_rate: {low: 1.0e-4, high: 5.0e-3, log: true}
  gamma: [0.9, 0.95, 0.98, 0.99, 0.995]
  gae_lambda: [0.9, 0.95, 1.0]
  ent_coef: [0.0, 0.001, 0.01, 0.05]

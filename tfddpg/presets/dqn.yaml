vector_preset:
  steps: 250_000
  train_freq: 16
  gradient_steps: 4
  layer_norm: true
  learning_rate: 1.0e-3
  lr_schedule: [[20_000, 1.0], [100_000, 0.3], [1_000_000, 0.1]]
  exploration_steps: 20_000
  target_update_interval: 500
  weight_averaging: 0.05
  eval_min_interval: 20_000

image_preset:
  batch_size: 32
  buffer_size: 100_000
  learning_rate: 2.5e-4
  gradient_steps: 1
  target_update_interval: 1_000
  features_dim: 128
  net_arch: [128]

atari_preset:
  steps: 2_000_000
  conv_layers: [[16, 8, 4], [32, 4, 2], [32, 3, 1]]
  features_dim: 256
  net_arch: []
  mixed_precision: true
  num_envs: 4
  train_freq: 2
  gradient_steps: 1
  batch_size: 64
  learning_rate: 3.0e-4
  adam_epsilon: 1.5e-4
  double_q: false # it would cost a fifth of the time
  n_steps: 5
  buffer_size: 200_000
  learning_starts: 10_000
  target_update_interval: 2_000
  exploration_steps: 80_000
  exploration_final_eps: 0.01
  eval_min_interval: 100_000
  eval_episodes: 5

# Small images, and one update for 16 steps.
fast_image_preset:
  steps: 2_000_000
  num_envs: 16
  train_freq: 1
  batch_size: 64
  learning_rate: 5.0e-4
  adam_epsilon: 1.5e-4
  double_q: false
  n_steps: 5
  buffer_size: 200_000
  learning_starts: 10_000
  target_update_interval: 2_000
  exploration_steps: 80_000
  exploration_final_eps: 0.01
  weight_averaging: 0.02
  mixed_precision: true
  eval_min_interval: 100_000
  when:
    builtin_encoder: {normalize_pixels: true, center_images: true}
    convolutions: {features_dim: 256, net_arch: []}
    convolutions side>=42: {max_image_side: 42, conv_layers: [[16, 4, 2], [32, 4, 2], [32, 3, 1]]}
    convolutions atari_preprocessing=true: {resize: [42, 42], env_kwargs: {obs_type: grayscale}}

goal_preset:
  extends: true
  tau: 1.0

sb3_preset:
  extends: true
  net_arch: [64, 64]
  learning_rate: 1.0e-4
  learning_starts: 100
  batch_size: 32
  gradient_steps: 1
  n_steps: 1
  target_update_interval: 10_000
  double_q: false
  dueling: false
  when:
    policy=CnnPolicy: {net_arch: []}

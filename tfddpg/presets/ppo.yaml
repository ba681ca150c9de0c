vector_preset:
  n_steps: 1024
  batch_size: 128
  learning_rate: 1.0e-3
  gamma: 0.995
  gae_lambda: 0.97
  activation: relu
  # Once a policy is good, its advantages are mostly noise, and at the first rate it wanders off.
  lr_schedule: [[20_000, 1.0], [100_000, 0.3], [1_000_000, 0.1]]
  weight_averaging: 0.1
  kl_ceiling: 0.02 # the more inputs a network has, the further one rate moves it

# Short rollouts of many copies. Choices bear larger steps and a longer horizon than Boxes.
fast_settings:
  steps: 1_000_000
  eval_min_interval: 50_000
  batch_size: 256
  n_epochs: 8
  activation: relu
  weight_averaging: 0.05
  kl_ceiling: 0.02
  when:
    discrete: {num_envs: 32, n_steps: 32, learning_rate: 3.0e-3, gamma: 0.999, gae_lambda: 0.97}
    continuous:
      {num_envs: 16, n_steps: 128, learning_rate: 1.0e-3, gamma: 0.995, log_std_init: -1.0}
    # Steps then cost less than updates, so each is used less often.
    compiled:
      steps: 10_000_000
      eval_min_interval: 500_000
      num_envs: 256
      n_steps: 32
      n_epochs: 2
      batch_size: 1024
      net_arch: [128, 128]
      learning_rate: 2.0e-3
      gamma: 0.99
      log_every: 50_000
    compiled discrete: {ent_coef: 0.01}
    compiled accelerator: {num_envs: 4096, batch_size: 4096, steps: 50_000_000}

image_preset:
  n_steps: 256
  n_epochs: 4
  activation: relu
  features_dim: 128
  normalize_rewards: true
  eval_min_interval: 5_000

# A network with a fifth of the usual arithmetic, and short rollouts that are used twice.
fast_image_preset:
  steps: 2_000_000
  num_envs: 16
  n_steps: 32
  n_epochs: 2
  batch_size: 128
  learning_rate: 1.0e-3
  lr_schedule: [[200_000, 1.0], [800_000, 0.5], [3_200_000, 0.25]]
  weight_averaging: 0.02
  mixed_precision: true
  eval_min_interval: 100_000
  when:
    discrete: {ent_coef: 0.01}
    continuous: {log_std_init: -1.0}
    builtin_encoder: {normalize_pixels: true, center_images: true}
    convolutions: {features_dim: 256, net_arch: []}
    convolutions side>=42: {max_image_side: 42, conv_layers: [[16, 4, 2], [32, 4, 2], [32, 3, 1]]}
    convolutions atari_preprocessing=true: {resize: [42, 42], env_kwargs: {obs_type: grayscale}}

atari_preset: # RL Zoo's
  steps: 10_000_000
  num_envs: 8
  n_steps: 128
  n_epochs: 4
  batch_size: 256
  net_arch: []
  learning_rate: 2.5e-4
  lr_schedule: linear
  clip_range: 0.1
  clip_schedule: linear
  ent_coef: 0.01
  eval_min_interval: 250_000

presets:
  # With one environment, a policy can grow certain before it has ever reached the goal.
  Acrobot-v1:
    only: vectors
    steps: 200_000
    num_envs: 16
    n_steps: 128
    batch_size: 256
    n_epochs: 8
    learning_rate: 1.0e-3
    lr_schedule: linear
    normalize_observations: true
    normalize_rewards: true
  BlindCartPole-v0:
    only: vectors
    steps: 400_000
    recurrent: true
    net_arch: [64]
    gru_size: 32
    num_envs: 32
    n_steps: 64
    batch_size: 512
    n_epochs: 8
    learning_rate: 2.0e-3
    eval_min_interval: 100_000
    clip_schedule: linear
    lr_schedule: linear
    normalize_observations: true
    normalize_rewards: true

ported_preset:
  extends: true
  when:
    policy=CnnPolicy: {net_arch: []}

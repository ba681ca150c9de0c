# What DDPG, TD3, SAC and TQC share.

# Small networks learn as much from a step as larger ones, in a quarter of the time.
.with_bins: &with_bins
  critic_bins: 51
  balance_action: true
  min_with_online: true
  net_arch: [128, 128]
  critic_net_arch: [192, 128]
  layer_norm: true
  sensor_span: 4.0
  batch_size: 128
  learning_rate: 1.0e-3
  tau: 0.02
  n_steps: 3
  n_step_recency: 0.5
  noise_hold: 16
  warmup: noise

vector_preset:
  weight_averaging: 0.05
  when:
    # A policy that has gone astray finds its way back by the oldest steps.
    fits_bins: {<<: *with_bins, sample_recency: 1.0}
    # With a horizon of 100 steps, hovering pays best, or a fast gait that ends in a fall.
    action_repeat=1 her=false: &far {gamma: 0.995}
    action_repeat=1 her=false init_from=null: {first_gamma: 0.99}

# It spends cheap steps to save updates, with enough copies that acting costs little.
fast_settings:
  steps: 500_000
  eval_min_interval: 25_000
  num_envs: 16
  train_freq: 1
  gradient_steps: 6
  learning_starts: 5_000
  net_arch: [128, 128]
  critic_net_arch: [256, 128]
  layer_norm: false
  mixed_precision: true
  batch_size: 128
  learning_rate: 1.0e-3
  tau: 0.02
  n_steps: 3
  n_step_recency: 0.5
  sample_recency: 2.0
  weight_averaging: 0.05
  when:
    fits_bins:
      <<: *with_bins
      num_envs: 8
      gradient_steps: 4
      learning_starts: 20_000
      min_after_ending: true
      # Recent steps correct a critic that is too hopeful, once the first gait has been found.
      recency_after: 50_000
    action_repeat=1 her=false: *far
    # A critic that looks so far from the start is too vague to tell one gait from another.
    action_repeat=1 her=false init_from=null: {first_gamma: 0.975, gamma_warmup: 80_000}

# DrQ-v2 (Yarats et al. 2022), at a size for a CPU.
image_preset:
  extends: true
  batch_size: 64
  learning_rate: 5.0e-4
  n_steps: 3
  net_arch: [128, 128]
  layer_norm: true
  center_images: true
  features_activation: tanh
  normalize_rewards: true
  eval_episodes: 5
  when:
    policy=MlpPolicy: {center_images: false}

# An update that convolves costs more than several steps.
fast_image_preset:
  num_envs: 4
  train_freq: 1
  gradient_steps: 1
  learning_rate: 1.0e-3
  tau: 0.02
  mixed_precision: true
  weight_averaging: 0.05

convolution_preset:
  when: # later ones win
    # Below 16 pixels every pixel counts, as on a board, so none is skipped or shifted.
    builtin_encoder:
      max_image_side: 48
      conv_layers: [[16, 3, 1], [32, 3, 1]]
      conv_padding: same
    side>=16: {random_shift: 1}
    side>=36: {random_shift: 2}
    builtin_encoder side>=16: {conv_layers: [[32, 2, 2], [32, 3, 2], [32, 3, 1]]}
    builtin_encoder side>=36: {conv_layers: [[32, 4, 4], [32, 4, 2], [32, 3, 1]]}
    # Without padding, strides leave an edge unseen unless they fit, as they do 48.
    builtin_encoder side>=48: {conv_padding: valid}

presets:
  Pendulum-v1: {extends: true, only: vectors, steps: 20_000, eval_min_interval: 2_000}
  # Its noise reaches the flag in one episode of three, and a policy that has not seen it sits still.
  MountainCarContinuous-v0:
    {extends: true, only: vectors, steps: 30_000, learning_starts: 15_000, noise_hold: 64}

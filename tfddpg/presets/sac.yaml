vector_preset:
  extends: true
  learning_rate: 1.0e-3
  ent_coef: 0.1
  tau: 0.01
  policy_delay: 2
  n_steps: 3
  n_step_recency: 0.5
  sample_recency: 2.0
  when: &with_bins
    fits_bins: {n_critics: 1, ent_coef: 0.01}

fast_settings:
  extends: true
  policy_delay: 2
  ent_coef: 0.1
  when: *with_bins

image_preset:
  extends: true
  ent_coef: 0.02

dataset_preset:
  extends: true
  imitation: 0.4
  learning_starts: 128

presets:
  extends: true
  CarRacing-v3:
    steps: 100_000
    action_repeat: 4
    frame_stack: 3
    greyscale: true
    gamma: 0.98
  parking-v0:
    only: vectors
    steps: 40_000
    max_episode_steps: 50 # a car that stands would fill the replay for 500 steps
    net_arch: [192, 192, 192]
    mixed_precision: true
    learning_rate: 1.5e-3
    lr_schedule: linear
    ent_coef: 0.1
    policy_delay: 2
    eval_min_interval: 10_000

sb3_preset:
  extends: true
  output_init: null
  learning_starts: 100
  gradient_steps: 1

probe_preset:
  extends: true
  ent_coef: 1.0e-3 # the probes' known values leave entropy out

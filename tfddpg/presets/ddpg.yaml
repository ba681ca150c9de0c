# A target or a loss that a user adds to DDPG may count on a plain critic.
vector_preset: {extends: true, when: null}

image_preset:
  extends: true
  noise_sigma: 0.3
  noise_schedule: [[20_000, 1.0], [60_000, 0.4]]

presets:
  Pendulum-v1:
    only: vectors
    steps: 20_000
    net_arch: [64, 64]
    batch_size: 128
    gamma: 0.98
    layer_norm: false
    eval_min_interval: 2_000
  MountainCarContinuous-v0:
    only: vectors
    steps: 30_000
    net_arch: [64, 64]
    batch_size: 128
    n_steps: 5
    layer_norm: false
    noise: ou
    noise_sigma: 0.5
    warmup: policy
    learning_starts: 5_000
    normalize_observations: true
  CarRacing-v3:
    steps: 100_000
    action_repeat: 4
    frame_stack: 3
    greyscale: true
    gamma: 0.98
    action_penalty: 0.2 # without it the car swerves at full throttle, and spins
    noise_sigma: [0.25, 0.4, 0.15] # noise on the brake slows only the training laps
    noise_schedule: [[8_000, 1.0], [25_000, 0.4], [50_000, 0.25]]
    lr_schedule: [[15_000, 1.0], [35_000, 0.3], [60_000, 0.1]]
  PixelReach-v0:
    steps: 2_500
    gamma: 0.8
    n_steps: 1
    noise_sigma: 0.3
    random_shift: 0 # where the disc is in the image is the whole of the task
    eval_min_interval: 500

sb3_preset:
  extends: true
  net_arch: [400, 300]
  layer_norm: false
  output_init: null
  n_steps: 1
  learning_starts: 100
  gradient_steps: 1
  noise_sigma: 0.0
  saturation_penalty: 0.0
  when:
    policy=CnnPolicy: {net_arch: [256, 256]}

probe_preset:
  extends: true
  layer_norm: false

search_space:
  extends: true
  noise_sigma: {low: 0.05, high: 0.5}

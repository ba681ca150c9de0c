image_preset:
  extends: true
  noise_sigma: 0.3
  noise_schedule: [[20_000, 1.0], [60_000, 0.4]]

presets:
  extends: true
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
  critic_bins: 0 # so that a subclass's own target is checked in the probes' units

search_space:
  extends: true
  noise_sigma: {low: 0.05, high: 0.5}

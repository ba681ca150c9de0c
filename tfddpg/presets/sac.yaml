# A fixed temperature is in the reward's own units, and hindsight and logs bring returns that the
# run has never seen. Those runs, and a head of the user's, get the plain critics.
vector_preset:
  extends: true
  learning_rate: 1.0e-3
  ent_coef: 0.1
  tau: 0.01
  policy_delay: 2
  n_steps: 3
  n_step_recency: 0.5
  sample_recency: 2.0
  when:
    &usual continuous learn_ent_coef=true her=false dataset=null critic_head=null: &scale_free
      critic_bins: 51
      n_critics: 1
      min_with_online: true
      layer_norm: true
      ent_coef: 0.01
      learning_rate: 6.0e-4
      tau: 0.01
      noise_hold: 16
      warmup: noise
      sample_recency: 1.0 # a policy that has gone astray finds its way back by the oldest steps

fast_settings:
  extends: true
  policy_delay: 2
  ent_coef: 0.1
  when:
    *usual :
      <<: *scale_free
      num_envs: 8
      gradient_steps: 4
      learning_starts: 20_000
      critic_net_arch: [192, 128]
      learning_rate: 1.0e-3
      tau: 0.02
      min_after_ending: true
      sensor_span: 4.0
      # Recent steps correct a critic that is too hopeful, once the first gait has been found.
      sample_recency: 2.0
      recency_after: 50_000
    # It looks 200 of the task's steps ahead. With 100, a fast gait that ends in a fall pays best.
    action_repeat=1 her=false: {gamma: 0.995}

image_preset:
  extends: true
  ent_coef: 0.02

dataset_preset:
  extends: true
  imitation: 0.4
  learning_starts: 128

presets:
  Pendulum-v1:
    only: vectors
    steps: 20_000
    net_arch: [64, 64]
    batch_size: 128
    learning_rate: 1.0e-3
    gamma: 0.98
    n_steps: 3
    eval_min_interval: 2_000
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
  MountainCarContinuous-v0:
    only: vectors
    steps: 50_000
    net_arch: [64, 64]
    batch_size: 256
    train_freq: 32
    gamma: 0.9999
    tau: 0.01
    learning_starts: 0
    ent_coef: 0.1
    learn_ent_coef: false
    use_sde: true
    log_std_init: -3.67

sb3_preset:
  extends: true
  output_init: null
  learning_starts: 100
  gradient_steps: 1

probe_preset:
  extends: true
  ent_coef: 1.0e-3 # the probes' known values leave entropy out

fast_settings:
  extends: true
  when:
    continuous learn_ent_coef!=false her=false dataset=null critic_head=null: {n_critics: 1}

presets:
  extends: true
  LunarLanderContinuous-v3:
    only: vectors
    steps: 300_000
    num_envs: 8
    train_freq: 4
    gradient_steps: 16
    net_arch: [128, 128]
    batch_size: 128
    tau: 0.01
    gamma: 0.995 # with a shorter horizon it hovers, and never finds out about landing
    n_steps: 5
    layer_norm: false
    normalize_observations: true
    learning_starts: 10_000
    eval_min_interval: 50_000

team_preset:
  steps: 1_000_000
  num_envs: 32
  n_steps: 25
  batch_size: 200
  n_epochs: 6
  learning_rate: 1.0e-3
  gamma: 0.97
  gae_lambda: 0.7 # what the others do is noise to each agent, and a critic averages it out
  ent_coef: 0.01
  net_arch: [128, 128]
  critic_net_arch: [64, 64]
  activation: relu
  critic_gain: 0.01
  share_policy: alike
  identify_agents: true
  eval_min_interval: 100_000
  log_every: 10_000
  when: &any_team
    many_groups: {pad_spaces: true}
    # Agents that always make their likeliest choice can block each other for ever.
    discrete simultaneous: {eval_deterministic: false}
    turns:
      net_arch: [256, 256]
      identify_agents: false
      central_critic: false
      critic_net_arch: null
      gamma: 0.99
      gae_lambda: 0.85
      ent_coef: 0.015

team_image_preset:
  num_envs: 4
  n_steps: 32
  max_image_side: 64
  share_policy: alike
  identify_agents: true
  when: *any_team

image_preset:
  n_steps: 128
  batch_size: 32
  n_epochs: 4
  learning_rate: 3.0e-4
  activation: relu
  features_dim: 64
  eval_min_interval: 5_000

presets:
  simple_spread_v4: &spread
    steps: 320_000
    num_envs: 64
    n_steps: 25
    batch_size: 400
    n_epochs: 6
    learning_rate: 2.0e-3
    gamma: 0.8 # an agent can cross the field in about ten steps
    gae_lambda: 0.5
    share_policy: true
    use_state: false # it is the observations again, which mpe2 would compute a second time
  TFSpread-v0:
    <<: *spread
    steps: 2_400_000
    num_envs: 128
    batch_size: 800
    n_epochs: 4
    eval_min_interval: 200_000
    eval_episodes: 100
  pistonball_v6:
    steps: 15_000
    num_envs: 8
    n_steps: 32
    batch_size: 32
    n_epochs: 4
    learning_rate: 1.0e-3
    gamma: 0.9
    gae_lambda: 0.8
    ent_coef: 0.0
    crop: [297, 0, 160, 120] # the ball seldom rises above this
    resize: [12, 9]
    policy: MlpPolicy
    center_images: true
    share_policy: true
    central_critic: false
    eval_min_interval: 5_000
    eval_episodes: 5
    log_every: 1_000
  Rally-v0:
    steps: 600_000
    num_envs: 64
    n_steps: 64
    batch_size: 512
    n_epochs: 4
    learning_rate: 2.0e-3
    gamma: 0.97
    ent_coef: 0.0
    share_policy: true
    normalize_observations: true
    eval_min_interval: 100_000
  Households-v0:
    steps: 60_000
    num_envs: 8
    n_steps: 96
    batch_size: 192
    n_epochs: 8
    learning_rate: 2.0e-3
    lr_schedule: linear
    ent_coef: 0.0
    log_std_init: -0.5
    share_policy: true
    penalty_factor: 0.05
    eval_min_interval: 15_000

probe_preset:
  extends: true
  ent_coef: 0.0

# For leagues of PPO or MAPPO learners. Those of SAC take only `symmetric` from here.

# The magnet damps cycles, and the barrier keeps rare positions in play. As the barrier falls, a
# policy nears an equilibrium. Both schedules fall with the square root of the steps, so they suit a
# run wherever it stops.
team_preset: &equilibrium
  only: discrete # a Gaussian's entropy has no bound
  steps: 1_000_000
  num_envs: 128
  n_steps: 32
  batch_size: 512
  n_epochs: 1
  net_arch: [128, 128]
  activation: relu
  layer_norm: true
  gamma: 0.995
  gae_lambda: 0.9
  normalize_rewards: true
  # As play grows certain its advantages shrink. Scaled back up, they would outweigh the entropy.
  normalize_advantage: false
  learning_rate: 3.0e-3
  lr_schedule:
    [[200_000, 1.0], [800_000, 0.5], [3_200_000, 0.25], [12_800_000, 0.125], [51_200_000, 0.06]]
  ent_coef: 0.25
  ent_schedule:
    [[250_000, 1.0], [1_000_000, 0.5], [4_000_000, 0.25], [16_000_000, 0.125], [64_000_000, 0.06]]
  weight_averaging: 0.25
  rating_share: 0.02
  snapshot_every: 50_000
  eval_min_interval: 250_000
  eval_episodes: 200
  log_every: 20_000
  when:
    learner=ppo:
      {magnet_coef: 0.8, log_barrier: true, ent_coef: 0.1, gae_lambda: 0.6, weight_averaging: 0.5}
    matchmaking=pfsp wolf=null: {self_play_share: 1.0} # any other scheme needs the pool

presets:
  BattlefieldAsym-v0: &battlefield
    steps: 3_000_000
    env_kwargs: {distance_cost: 0.06} # or units learn to wait by a wall
    num_envs: 128
    n_steps: 128
    batch_size: 2048
    n_epochs: 1
    gamma: 0.995
    gae_lambda: 0.93
    learning_rate: 2.0e-3
    lr_schedule: linear
    log_std_init: -0.5
    normalize_observations: true
    ent_coef: 0.0
    pool_size: 6
    snapshot_every: 500_000
    self_play_share: 0.2
    rating_share: 0.02
    eval_deterministic: true # units win by keeping close together
    eval_min_interval: 1_000_000
    eval_episodes: 200
    log_every: 50_000
  BattlefieldSym-v0:
    <<: *battlefield
    steps: 14_000_000
    net_arch: [64, 64, 64] # a chase must be worked out from absolute positions
    activation: relu
    layer_norm: true
    gamma: 0.99
    ent_coef: 0.003
    snapshot_every: 2_000_000
    self_play_share: 0.1
    eval_min_interval: 2_000_000
    symmetric: true
    max_episode_steps: 200
    pool_size: 2
    matchmaking: uniform
    rating_share: 0.0
  MatchingPennies-v0: &small_game
    <<: *equilibrium
    steps: 4_000_000
    num_envs: 512
    n_steps: 8
    net_arch: [32]
    rating_share: 0.2 # the mixture is only as good as the table
    eval_min_interval: 500_000
    eval_episodes: 1_000
  RockPaperScissors-v0: {<<: *small_game, symmetric: true}
  KuhnPoker-v0: {<<: *small_game, symmetric: true}

probe_preset:
  extends: true
  n_epochs: 10
  ent_coef: 0.0
  symmetric: true
  pool_size: 2
  snapshot_every: 100
  self_play_share: 0.8

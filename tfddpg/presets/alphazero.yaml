.game: &game
  steps: 40_000
  num_envs: 64
  train_freq: 1
  gradient_steps: 8
  gamma: 1.0
  largest_return: 1
  value_bins: 11
  buffer_size: 20_000
  learning_starts: 500
  epsilon: 0.1
  eval_min_interval: 10_000
  eval_episodes: 20
  eval_num_envs: 20
  log_every: 1_000

vector_preset:
  gradient_steps: 4
  buffer_size: 10_000

.compiled: &compiled
  <<: *game
  num_envs: 256
  train_freq: 2
  batch_size: 256
  num_simulations: 32
  learning_rate: 2.0e-3
  lr_schedule: linear
  learning_starts: 5_000
  eval_episodes: 100
  eval_num_envs: 50
  log_every: 10_000

game_preset:
  <<: *game
  when:
    compiled: # moves then cost less than updates
      <<: *compiled
      steps: 2_000_000
      lr_schedule: [[1_000_000, 1.0], [4_000_000, 0.3]]
      mixed_precision: true
      buffer_size: 200_000
      eval_min_interval: 500_000

presets:
  TFTicTacToe-v0: &tic_tac_toe
    <<: *compiled
    steps: 100_000
    net_arch: [64]
    eval_min_interval: 25_000
    eval_opponent: minimax
  tictactoe_v3: *tic_tac_toe
  TFConnectFour-v0: &connect_four
    <<: *compiled
    steps: 4_000_000
    net_arch: [192]
    mixed_precision: true
    epsilon: 0.25 # so that it also knows positions that good play avoids
    q_scaling: bounds
    value_scale: 0.15
    td_lambda: 0.7
    buffer_size: 400_000
    eval_simulations: 800
    eval_search: puct
    eval_policy_temperature: 4.0 # the policy is so sure that a long search would stay narrow
    eval_min_interval: 1_000_000
    eval_episodes: 20
    eval_opponent: minimax:4
  connect_four_v3: *connect_four

probe_preset:
  net_arch: [32]
  batch_size: 32
  learning_starts: 100
  train_freq: 10
  learning_rate: 1.0e-3
  num_simulations: 4
  n_steps: 3
  largest_return: 100
  value_bins: 21
  dense_blocks: 0
  buffer_size: 60 # old steps hold old values, which slow a long horizon down
  eval_simulations: 4

search_space:
  learning_rate: {low: 1.0e-4, high: 5.0e-3, log: true}
  td_lambda: {low: 0.0, high: 1.0}
  epsilon: {low: 0.0, high: 0.25}

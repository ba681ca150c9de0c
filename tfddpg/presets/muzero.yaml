.game: &game
  num_envs: 64
  train_freq: 4
  gamma: 1.0
  largest_return: 1
  value_bins: 11
  bootstrap: search
  vf_coef: 1.0
  learning_rate: 3.0e-3
  lr_schedule: linear
  consistency_coef: 1.0
  learning_starts: 5_000
  warmup: policy
  eval_min_interval: 50_000
  eval_episodes: 100
  eval_num_envs: 50
  log_every: 5_000

game_preset:
  <<: *game
  steps: 300_000
  gradient_steps: 8
  net_arch: [128]
  layer_norm: true
  bound_state: false
  learn_rules: true
  symmetries: true
  unroll_steps: 3
  n_steps: 3
  epsilon: 0.1

# Continuous tasks are seldom cheap enough to waste steps, so old ones are searched again and again.
vector_preset:
  only: continuous
  train_freq: 8
  gradient_steps: 4
  reanalyse: 16.0
  gamma: 0.99
  net_arch: [128, 128]
  layer_norm: true
  bound_state: false
  largest_return: 100
  unroll_steps: 3
  n_steps: 3
  bootstrap: search
  consistency_coef: 2.0
  weight_averaging: 0.05

image_preset:
  batch_size: 32
  gradient_steps: 4
  consistency_coef: 1.0
  log_every: 250

presets:
  CartPole-v1: &cartpole
    only: vectors
    steps: 48_000
    num_envs: 8
    train_freq: 4
    gradient_steps: 8
    gamma: 0.99
    largest_return: 100
    value_bins: 31
    learning_rate: 3.0e-3
    lr_schedule: linear
    reanalyse: 2.0
    epsilon: 0.1
    learning_starts: 2_000
    normalize_observations: true
    eval_min_interval: 8_000
    eval_num_envs: 10
  TFCartPole-v0:
    <<: *cartpole
    eval_num_envs: 1
  TFConnectFour-v0: &connect_four
    <<: *game
    when:
      hidden_state=observation: &predicted_board
        steps: 2_500_000
        num_envs: 256
        train_freq: 2
        gradient_steps: 8
        batch_size: 256
        net_arch: [128]
        dense_blocks: 2
        symmetries: true
        gamma: 0.99
        unroll_steps: 1 # it predicts the board all but exactly, so further steps teach nothing new
        n_steps: 2
        epsilon: 0.2
        q_scaling: bounds
        value_scale: 0.15
        buffer_size: 400_000
        eval_simulations: 200
        eval_min_interval: 500_000
        eval_episodes: 20
        eval_num_envs: 20
        eval_opponent: minimax:2
        log_every: 10_000
      hidden_state=learnt:
        steps: 500_000
        num_envs: 256
        gradient_steps: 10
        batch_size: 256
        net_arch: [256]
        state_size: 96
        layer_norm: true
        bound_state: false
        consistency_coef: 0.5
        gamma: 0.85 # so that a near win is worth more than a far one
        unroll_steps: 2
        n_steps: 2
        epsilon: 0.35 # so that many threats stand open, and the model learns to see them
        buffer_size: 200_000
        eval_min_interval: 100_000
  connect_four_v3: *connect_four
  TFTicTacToe-v0: &tic_tac_toe
    <<: *game
    when:
      hidden_state=observation:
        <<: *predicted_board
        steps: 200_000
        num_envs: 128
        batch_size: 128
        net_arch: [64]
        buffer_size: 100_000
        eval_simulations: 64
        eval_min_interval: 50_000
        eval_episodes: 100
        eval_num_envs: 50
        eval_opponent: minimax
      hidden_state=learnt:
        steps: 450_000
        gradient_steps: 16
        net_arch: [128]
        unroll_steps: 3
        n_steps: 1
        epsilon: 0.2
        num_simulations: 24
        eval_opponent: minimax
  tictactoe_v3: *tic_tac_toe

probe_preset:
  extends: true
  net_arch: [32]
  num_simulations: 4
  n_steps: 3
  learning_rate: 1.0e-3
  largest_return: 100
  value_bins: 21
  state_size: 16
  unroll_steps: 2

search_space:
  extends: true
  n_steps: [1, 2, 5, 10]
  unroll_steps: [1, 2, 3, 5]
  epsilon: {low: 0.0, high: 0.25}

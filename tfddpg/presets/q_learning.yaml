# For DQN, QR-DQN, VDN and QMIX.
ported_preset:
  extends: true
  exploration_steps: null
  exploration_fraction: 0.1
probe_preset:
  extends: true
  gradient_steps: -1
  tau: 1.0
  target_update_interval: 10
  exploration_steps: 200
  exploration_final_eps: 0.3

search_space:
  learning_rate: {low: 1.0e-4, high: 5.0e-3, log: true}
  gamma: [0.9, 0.95, 0.98, 0.99, 0.995]
  n_steps: [1, 3, 5]
  target_update_interval: {low: 10, high: 10_000, log: true}
  exploration_final_eps: {low: 0.0, high: 0.2}

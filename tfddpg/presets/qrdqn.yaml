sb3_preset:
  extends: true
  learning_rate: 5.0e-5
  n_quantiles: 200
  max_grad_norm: null
  exploration_fraction: 0.005
  exploration_final_eps: 0.01

probe_preset:
  extends: true
  n_quantiles: 4

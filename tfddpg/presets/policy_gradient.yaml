# What PPO and MAPPO share.
ported_preset:
  extends: true
  scale_actions: false

search_space:
  extends: true
  gae_lambda: [0.8, 0.9, 0.95, 0.98]
  ent_coef: [0.0, 0.001, 0.01, 0.05]
  clip_range: [0.1, 0.2, 0.3]
  n_epochs: [2, 4, 6, 10, 20]

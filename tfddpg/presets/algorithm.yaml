# For every algorithm.
ported_preset:
  end_by_clock: false
  robust_normalizers: false
  when:
    policy=MultiInputPolicy: {features_dim: 256}

search_space:
  learning_rate: {low: 1.0e-4, high: 5.0e-3, log: true}
  gamma: [0.9, 0.95, 0.98, 0.99, 0.995]

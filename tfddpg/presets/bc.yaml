units_preset: {} # it has no rewards, and normalises observations by default

probe_preset:
  net_arch: [32, 32]
  batch_size: 32
  train_freq: 10
  learning_rate: 3.0e-3

search_space:
  learning_rate: {low: 1.0e-4, high: 5.0e-3, log: true}
  batch_size: [64, 128, 256]

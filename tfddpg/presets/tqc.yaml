# SAC's, without what goes with its single critic of bins.
vector_preset:
  extends: true
  when: null
  net_arch: [128, 128]
  critic_net_arch: [192, 128]
  batch_size: 128
  noise_hold: 16
  warmup: noise

fast_settings: {extends: true, when: null}

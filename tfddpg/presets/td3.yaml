# The target network stands in for the second critic: see min_with_online.
vector_preset: &one_critic
  extends: true
  when:
    fits_bins: {n_critics: 1}

fast_settings:
  <<: *one_critic

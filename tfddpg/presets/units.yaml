# For every algorithm that can scale its rewards. A game's boards and scores have no units.
units_preset:
  only: simultaneous
  when:
    standardize_rewards!=true: {normalize_rewards: true}
    # A user's own model may rely on the task's units, and MuZero may predict bounded numbers.
    numbers builtin_encoder representation=null hidden_state!=observation:
      normalize_observations: true

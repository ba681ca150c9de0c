"""Deep Q-learning (Mnih et al. 2015), and its extensions as settings."""

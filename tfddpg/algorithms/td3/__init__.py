"""Twin delayed DDPG (Fujimoto et al. 2018)."""

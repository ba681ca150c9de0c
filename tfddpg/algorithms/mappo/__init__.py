"""Multi-agent PPO (Yu et al. 2022)."""

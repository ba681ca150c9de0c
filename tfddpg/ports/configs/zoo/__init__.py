"""The settings files of RL Baselines3 Zoo."""

"""Settings in the spelling of CommonPower, Stable-Baselines3 and RL Zoo, read into ours."""

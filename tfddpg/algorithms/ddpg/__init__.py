"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

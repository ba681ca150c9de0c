"""Multi-agent DDPG (Lowe et al. 2017)."""

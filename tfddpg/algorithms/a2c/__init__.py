"""Advantage actor-critic: the synchronous form of A3C (Mnih et al. 2016)."""

"""Environments written in JAX, which compile with the agent. JAX only traces them."""

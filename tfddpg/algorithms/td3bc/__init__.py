"""TD3 with behaviour cloning, for learning from a log (Fujimoto & Gu 2021)."""

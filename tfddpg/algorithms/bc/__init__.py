"""Behaviour cloning (Pomerleau 1988)."""

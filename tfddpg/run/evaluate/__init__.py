"""Scoring a policy, alone or against opponents."""

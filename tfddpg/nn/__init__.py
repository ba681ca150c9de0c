"""Layers, encoders, optimisers and the preprocessing that a policy carries."""

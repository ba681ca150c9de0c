"""Maths without networks: returns, scaling, images, noise, normalisers."""

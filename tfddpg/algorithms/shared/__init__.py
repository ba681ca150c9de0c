"""Parts that several algorithms are composed of."""

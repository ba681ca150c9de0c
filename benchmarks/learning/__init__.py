"""Returns, and the time that it takes to reach them."""

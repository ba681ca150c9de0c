"""Looking ahead in a game by its own rules: copies of positions, and what is done with them."""

"""Two sides of units that move and shoot."""

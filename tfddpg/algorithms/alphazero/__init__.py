"""AlphaZero (Silver et al. 2018), with Gumbel search (Danihelka et al. 2022) by default."""

"""MuZero (Schrittwieser et al. 2020): search with a learnt model."""

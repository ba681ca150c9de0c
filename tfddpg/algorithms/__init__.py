"""One folder per algorithm, listed in `registry`."""

"""Many runs: seeds, tuning and reports, and the check of an environment before them."""

"""Games and references that only benchmarks and tests use."""

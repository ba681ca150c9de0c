"""What the benchmarks share: timing in turns, several seeds, and the peers' interpreters."""

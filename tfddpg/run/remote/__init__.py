"""Experience from Ray workers."""

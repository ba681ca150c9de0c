"""Environment adapters and built-in tasks."""

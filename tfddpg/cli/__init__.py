"""The `tfddpg` command."""

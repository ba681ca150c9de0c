"""Logs of episodes: reading them, checking them, and recording them."""

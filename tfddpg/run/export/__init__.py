"""A trained policy as a file that runs without tfddpg."""

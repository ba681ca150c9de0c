"""`tfddpg explain`: what a policy does, and why."""

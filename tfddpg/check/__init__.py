"""`tfddpg check`: all that inspects an environment. It advises, and changes no run."""

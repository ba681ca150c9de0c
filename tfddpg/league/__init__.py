"""Self-play: who meets whom, the payoffs, and the ratings."""

"""Programs that run in the peers' interpreter, most of them for tfddpg too."""

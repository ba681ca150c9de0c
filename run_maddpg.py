"""Train MADDPG. With no options it learns TFSpread-v0; `--help` lists the options."""

import sys

from tfddpg.cli.main import main

if __name__ == "__main__":
    main(["train", "maddpg", *sys.argv[1:]])

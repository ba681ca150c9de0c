"""Train MuZero. With no options it learns CartPole-v1; `--help` lists the options."""

import sys

from tfddpg.cli.main import main

if __name__ == "__main__":
    main(["train", "muzero", *sys.argv[1:]])

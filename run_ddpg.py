"""Train DDPG. With no options it learns Pendulum-v1; `--help` lists the options."""

import sys

from tfddpg.cli.main import main

if __name__ == "__main__":
    main(["train", "ddpg", *sys.argv[1:]])

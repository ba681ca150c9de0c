"""`python -m tfddpg`."""

from tfddpg.cli.main import main

if __name__ == "__main__":
    main()

"""`python -m jxcsf` is the `jxcsf` command."""

import sys

from jxcsf.cli import main

if __name__ == "__main__":
    sys.exit(main())

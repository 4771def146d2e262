"""Select terms from Python's own docstrings.

Takes the arguments of `fsspark demo`, under spark-submit.
"""

import sys

from fsspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))

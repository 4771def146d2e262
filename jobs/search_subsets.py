"""Search for the best or the smallest subset.

Takes the arguments of `fsspark search`, under spark-submit.
"""

import sys

from fsspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["search", *sys.argv[1:]]))

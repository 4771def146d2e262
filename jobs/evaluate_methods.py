"""Compare methods and sizes with a classifier.

Takes the arguments of `fsspark evaluate`, under spark-submit.
"""

import sys

from fsspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))

"""Turn records into vectors of the selected features.

Takes the arguments of `fsspark transform`, under spark-submit.
"""

import sys

from fsspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["transform", *sys.argv[1:]]))

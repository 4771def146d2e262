"""Select again, counting only the files that have changed.

Takes the arguments of `fsspark rescore`, under spark-submit.
"""

import sys

from fsspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["rescore", *sys.argv[1:]]))

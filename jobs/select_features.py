"""Select the best features by a method.

Takes the arguments of `fsspark select`, under spark-submit.
"""

import sys

from fsspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["select", *sys.argv[1:]]))

"""Search for the best or the smallest subset.

Takes the arguments of `fsspark search`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("search")

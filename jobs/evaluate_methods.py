"""Compare methods and sizes with a classifier.

Takes the arguments of `fsspark evaluate`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("evaluate")

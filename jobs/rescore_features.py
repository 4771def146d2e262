"""Select again, counting only the files that have changed.

Takes the arguments of `fsspark rescore`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("rescore")

"""Select the best features by a method.

Takes the arguments of `fsspark select`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("select")

"""Select terms from Python's own docstrings.

Takes the arguments of `fsspark demo`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("demo")

"""Count and score every feature.

Takes the arguments of `fsspark score`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("score")

"""Turn records into vectors of the selected features.

Takes the arguments of `fsspark transform`, under spark-submit.
"""

from fsspark.cli import run

if __name__ == "__main__":
    run("transform")

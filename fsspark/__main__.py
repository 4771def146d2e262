from fsspark.cli import run

run()

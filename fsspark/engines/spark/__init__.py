"""The engines on Spark: a classic session, whose blocks are RDDs, and Spark Connect, whose blocks are DataFrames."""

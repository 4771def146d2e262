"""Spark moves and sums; the core decides. Blocks of arrays travel in RDDs, so the JVM never unpacks a row."""

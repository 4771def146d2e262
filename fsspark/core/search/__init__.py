"""Subset search. A strategy hands batches of subsets to an archive, and knows nothing of data or Spark."""

"""A table's selection as SQL. The expressions are built with SQLGlot, which writes and quotes them for each dialect."""

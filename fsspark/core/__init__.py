"""Formulas and algorithms on NumPy, SciPy and Arrow arrays: no Spark and no files."""

"""A table whose columns of text give their terms as candidates, beside its other columns."""

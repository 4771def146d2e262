"""Selection from pairs of features or documents, with no labels."""

"""A table's columns as features: the types of cells, bins, profiles and screens."""

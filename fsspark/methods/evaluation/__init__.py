"""Folds, metrics, and comparing methods by them."""

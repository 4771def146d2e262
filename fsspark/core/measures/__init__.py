"""Measures of a subset of features. Each gives statistics that add over rows, and a value from their sum."""

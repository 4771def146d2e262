"""Scores of single features, and the ways to turn them into a selection."""

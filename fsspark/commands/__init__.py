"""A short function for each command."""

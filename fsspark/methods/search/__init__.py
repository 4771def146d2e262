"""Subset search: any direction, strategy and measure."""

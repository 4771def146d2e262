"""Table columns: what a cell means, counting values, bins, and the screens."""

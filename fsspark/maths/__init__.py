"""Formulas on arrays that every subject uses: information, chance, scores and cut-offs."""

"""What occurs together, and the methods that need only that and no labels: mst, pil and term-strength."""

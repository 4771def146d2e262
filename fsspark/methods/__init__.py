"""The selection methods. Each is a function, and a line in `registry.METHODS`."""

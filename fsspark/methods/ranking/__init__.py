"""Methods that judge features one at a time."""

"""The map-reduce steps. Each is written once, on `Blocks`, and runs on every engine."""

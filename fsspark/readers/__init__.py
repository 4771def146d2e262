"""A file per format. Each reader streams a piece of a file as Arrow tables, on an executor."""

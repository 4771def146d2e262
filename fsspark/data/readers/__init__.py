"""A file for each format, listed in `formats.FORMATS`. Each streams a piece of a file as Arrow tables."""

"""Nested columns, such as structs and lists, which are spread into columns of single values as they are read."""

"""Paths, conditions, transformations and lists, compiled to closures."""

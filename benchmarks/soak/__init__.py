"""A year of the starter project on a fast clock."""

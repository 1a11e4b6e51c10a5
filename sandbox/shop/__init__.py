"""The practice REST shop."""

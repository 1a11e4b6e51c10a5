"""Routes compiled and checked."""

"""Quick timings of what the main table leaves out, on the sandbox. See ../README.md."""

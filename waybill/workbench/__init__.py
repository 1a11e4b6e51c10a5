"""Tools for writing mappings: the test panel, suggestions, saved tests and the editor's schema."""

"""The stages of a run, and the checks that need compiled mappings."""

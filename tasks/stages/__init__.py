"""The stages of a run, and the chain that joins them."""

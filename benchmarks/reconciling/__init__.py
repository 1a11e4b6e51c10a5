"""A reconcile beside the bare reading of both sides."""

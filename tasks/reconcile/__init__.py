"""The stages of a reconcile: read the target back, compare it with the mapped source, and prepare repairs."""

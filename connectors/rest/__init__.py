"""A REST API as source and target."""

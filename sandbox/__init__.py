"""A practice ERP and shop."""

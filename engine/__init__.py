"""Carries out runs and takes events. It owns the connectors and the locks."""

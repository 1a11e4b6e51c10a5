"""The operator console: pages rendered by the service, on the same operations as the commands."""

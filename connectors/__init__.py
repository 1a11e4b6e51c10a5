"""The systems that routes read and write. Only this package imports httpx."""

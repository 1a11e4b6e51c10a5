"""The same job in other tools, each tuned. None of them keeps state per record."""

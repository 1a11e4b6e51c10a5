"""The fetch stage: makes a job of each record or message."""

"""What people do between runs, and what they are told."""

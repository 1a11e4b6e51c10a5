"""One run: its request, its jobs, its connections and its record in the state."""

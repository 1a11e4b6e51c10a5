"""How a route reads: filters, look-ups, positions and single records."""

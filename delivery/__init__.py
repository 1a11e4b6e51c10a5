"""What the target has of a record, and what follows from that. Pure: no input, output or clock."""

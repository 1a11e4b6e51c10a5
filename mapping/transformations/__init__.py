"""The transformations. Each is defined once; schema, reference page and tests are derived from that."""

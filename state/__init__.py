"""Everything that is stored. Only this package imports DuckDB."""

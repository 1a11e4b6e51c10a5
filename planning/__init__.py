"""Compiles and checks a route into a frozen plan."""

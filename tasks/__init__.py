"""The work itself: compiling routes, carrying out runs, taking events, and what people do between runs."""

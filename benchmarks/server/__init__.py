"""The source and the checking target. They share the cores with what is timed, so they do very little."""

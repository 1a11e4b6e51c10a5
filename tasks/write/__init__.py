"""The write stage of a step: sends what is due, and stores what came of it."""

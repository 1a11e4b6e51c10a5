"""The project files: their models, their loading and what is wrong with them."""

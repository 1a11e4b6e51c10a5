"""The map stage of a step: builds the documents, and the writes that are due."""

"""One module for each change to the schema, oldest first."""

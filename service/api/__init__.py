"""The HTTP layer: one module of thin routes for each resource or protocol."""

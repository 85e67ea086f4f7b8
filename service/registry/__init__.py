"""Stored models: their versions and aliases, the loaded ones, and predicting with them."""

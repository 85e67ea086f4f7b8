"""The pages that people read: a model's report, and the home page."""

"""The Gaussian process: its prior, its likelihood, and a log's drift."""

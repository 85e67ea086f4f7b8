"""The servers that `benchmarks.serving` measures rsvr against. Each fits its own SVR as it starts."""

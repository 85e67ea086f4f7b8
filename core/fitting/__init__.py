"""Numbers → a fitted function, and measures of its errors."""

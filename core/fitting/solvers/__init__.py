"""Solvers of the SVR's dual problem. Each is a `solve(problem, progress) -> Solution`."""

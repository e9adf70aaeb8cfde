"""Penalized least squares on plain arrays. The entry point is `solve.solve`."""

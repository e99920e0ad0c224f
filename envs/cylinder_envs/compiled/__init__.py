"""Numba's side of the project: how plain functions are compiled, cached and run in batches."""

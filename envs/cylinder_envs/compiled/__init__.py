"""Numba's side of the package. Nothing outside this folder is written for the compiler."""

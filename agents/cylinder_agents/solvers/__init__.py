"""Exact answers. The solvers know a game only through its rules, so any game gets them."""

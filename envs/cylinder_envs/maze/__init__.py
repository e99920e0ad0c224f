"""Maze-K: dancresp's 2013 maze for the 1K ZX81, and the variants it had no room for."""

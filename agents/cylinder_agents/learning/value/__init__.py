"""A learned distance to the win, and the search that plays by it."""

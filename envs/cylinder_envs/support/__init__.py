"""Errors, files and limits. Nothing here knows what a game is."""

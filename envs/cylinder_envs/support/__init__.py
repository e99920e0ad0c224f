"""Errors, files, progress and limits. Nothing here knows what a game is."""

"""Watching, reviewing, playing and exporting episodes."""

"""Turning episodes into text and pictures. What each game looks like is in its own `view`."""

"""Scoring one agent against perfect play."""

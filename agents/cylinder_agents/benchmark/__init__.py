"""Scoring agents against perfect play."""

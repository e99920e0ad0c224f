"""Exact credit for language models, and the adapters for their tools."""

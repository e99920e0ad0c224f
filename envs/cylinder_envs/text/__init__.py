"""Play in words, for language models."""

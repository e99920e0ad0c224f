"""Recording, watching, reviewing, playing and exporting episodes."""

"""Settings files, extras and pages. Nothing here knows what an agent is."""

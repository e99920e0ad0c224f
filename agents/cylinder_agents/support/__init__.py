"""Settings files, progress, extras and pages. Nothing here knows what an agent is."""

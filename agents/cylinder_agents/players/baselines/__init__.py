"""Simple players to compare an agent with. None sees more than the screen."""

"""What a game is: its rules, its states, and the three parts that its options settle."""

"""A task, a policy, and the loop in which one plays the other."""

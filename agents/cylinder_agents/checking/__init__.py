"""`check`: trains anyone's learner on a tiny env of choices, and names the fault that they show."""

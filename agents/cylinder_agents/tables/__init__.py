"""Other people's envs: from a Gymnasium env with a table `P` to a task."""

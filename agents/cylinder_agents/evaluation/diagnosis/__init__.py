"""Why an agent falls short: its estimates and its play beside the true values."""

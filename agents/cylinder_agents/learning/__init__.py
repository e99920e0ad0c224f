"""Training with Stable-Baselines3. Only here is torch imported, and only on use."""

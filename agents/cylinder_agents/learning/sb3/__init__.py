"""Stable-Baselines3's algorithms, models and envs."""

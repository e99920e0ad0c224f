"""Configs, run folders and learners. Only here is torch imported, and only on use."""

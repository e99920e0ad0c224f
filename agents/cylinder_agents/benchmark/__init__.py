"""Suites of envs, agents and seeds: their jobs, sweeps and reports."""

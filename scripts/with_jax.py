"""Tests the `jax` extra: python scripts/with_jax.py [pytest's arguments]

It has an environment of its own, since gymnax would hold Gymnasium back for all the other tests.
"""

import sys

from environment import ROOT, run_with

TOOLS = ("hypothesis", "pytest", "pytest-xdist", "rejax")

if __name__ == "__main__":
    pytest = ["-m", "pytest", "--numprocesses=2", *(sys.argv[1:] or ["tests/with_jax"])]
    folder = ROOT / ".venv-jax"
    sys.exit(run_with("jax", *pytest, cwd=ROOT, folder=folder, packages=TOOLS, torch=False))

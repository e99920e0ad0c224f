"""Sets up and trains: python scripts/train.py CONFIG --out DIR"""

import sys

from environment import run_with

if __name__ == "__main__":
    sys.exit(run_with("train", "-m", "cylinder_agents.cli", "train", *sys.argv[1:]))

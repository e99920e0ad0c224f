"""Sets up and runs the demo: python scripts/demo.py [--out DIR]"""

import sys

from environment import run_with

if __name__ == "__main__":
    sys.exit(run_with("train", "-m", "cylinder_agents.cli", "demo", *sys.argv[1:]))

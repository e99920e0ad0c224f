"""Sets up and runs a suite: python scripts/benchmark.py [CONFIG] --out DIR"""

import sys

from environment import run_with

if __name__ == "__main__":
    sys.exit(run_with("train", "-m", "cylinder_agents.cli", "benchmark", *sys.argv[1:]))

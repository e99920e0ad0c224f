"""Sets up and runs the tests: python scripts/test.py [-m heavy] [pytest's arguments]"""

import sys

from environment import ROOT, run_with

if __name__ == "__main__":
    extras = "dev,heavy" if any("heavy" in argument for argument in sys.argv[1:]) else "dev"
    sys.exit(run_with(extras, "-m", "pytest", "--numprocesses=2", *sys.argv[1:], cwd=ROOT))

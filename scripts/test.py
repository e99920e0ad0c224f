"""Sets up and runs the tests: python scripts/test.py [pytest's arguments]"""

import sys

from environment import ROOT, run_with

if __name__ == "__main__":
    sys.exit(run_with("dev", "-m", "pytest", "--numprocesses=2", *sys.argv[1:], cwd=ROOT))

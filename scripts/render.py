"""Sets up and draws a recording: python scripts/render.py FILE --out X.gif"""

import sys

from environment import run_with

if __name__ == "__main__":
    sys.exit(run_with("train", "-m", "cylinder_agents.cli", "render", *sys.argv[1:]))

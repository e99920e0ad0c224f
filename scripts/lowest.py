"""Tests with each dependency at its lower bound: python scripts/lowest.py [pytest's arguments]

This is also where d3rlpy is tested, since it pins the oldest Gymnasium that the project takes.

The other extras' lower bounds are checked by hand. Install them with
`uv pip install --resolution lowest-direct ".[cluster,minari,train,tune,video]"`, add the test
tools, and run `pytest -W ignore::DeprecationWarning`.
"""

import re
import sys
import tomllib

from environment import ROOT, run_with

EXTRA = "train"
TOOLS = ("d3rlpy", "hypothesis", "networkx", "pytest", "pytest-xdist")
TESTS = (
    "tests/lowest",
    "tests/envs/compiled",
    "tests/envs/test_env.py",
    "tests/envs/test_vector.py::test_parity_in_every_autoreset_mode",
    "tests/agents/learning/sb3/test_vec_env.py",
    "tests/release/test_interface.py::test_the_demo_trains_scores_and_draws_both_games",
    "tests/test_third_game.py",
)


def lower_bounds() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"][EXTRA]
    bounds = (re.match(r"(.+)>=([\d.]+)", requirement) for requirement in requirements)
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


if __name__ == "__main__":
    # The oldest Matplotlib warns on import.
    pytest = ["-m", "pytest", "--numprocesses=2", "-W", "ignore::DeprecationWarning"]
    arguments = [*pytest, *(sys.argv[1:] or TESTS)]
    packages = (*lower_bounds(), *TOOLS)
    sys.exit(run_with(EXTRA, *arguments, cwd=ROOT, folder=ROOT / ".venv-lowest", packages=packages))

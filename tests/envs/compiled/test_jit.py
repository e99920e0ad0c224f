"""The disk cache of compiled code."""

import os
import subprocess
import sys

PROGRAM = """
import rules
from cylinder_envs.compiled.jit import compile_kernel

def kernel(setup):
    return rules.move(setup.first)

compiled = compile_kernel(kernel)
answer = compiled(rules.Setup(first=1, second=100))
print(answer, "cached" if compiled.stats.cache_hits else "compiled")
"""


def test_an_edit_anywhere_in_reach_is_compiled_and_an_unchanged_kernel_is_not(tmp_path):
    def run(step, sign, fields="first second"):
        (tmp_path / "limits.py").write_text(f"STEP = {step}\n")
        (tmp_path / "rules.py").write_text(
            f"import collections, limits\nSetup = collections.namedtuple('Setup', '{fields}')\n"
            f"def move(n): return go(n)\ndef go(n): return n {sign} limits.STEP\n"
        )
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "main.py"]
        return subprocess.check_output(command, env=environment, text=True).strip()

    (tmp_path / "main.py").write_text(PROGRAM)
    assert run(2, "+") == "3 compiled"
    assert run(2, "+") == "3 cached"
    assert run(5, "+") == "6 compiled"
    assert run(5, "-") == "-4 compiled"
    assert run(5, "-", fields="second first") == "-4 compiled"


def test_a_batch_is_compiled_only_once_across_processes():
    program = (
        "import gymnasium\n"
        "envs = gymnasium.make_vec('cylinder_envs:Cylinder/Ladder-v0', 2)\n"
        "envs.reset(), envs.step([0, 0])\n"
    )
    command, environment = [sys.executable, "-c", program], os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    subprocess.check_output(command, env=environment)
    log = subprocess.check_output(command, env=environment, text=True)
    assert ("data loaded" in log, "data saved" in log) == (True, False)

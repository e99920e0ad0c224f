"""The disk cache of compiled code."""

import os
import subprocess
import sys

import numpy as np
import pytest

from cylinder_envs.compiled import jit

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
        "print(sum(len(kernel.stats.cache_misses) for kernel in envs._kernels))\n"
        "print(sum(len(kernel.stats.cache_hits) for kernel in envs._kernels))\n"
    )
    subprocess.check_output([sys.executable, "-c", program])
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"0", b"2"]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "one byte changed": lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, monkeypatch, damage):
    def start_afresh():
        def kernel(numbers):
            return numbers[0] + 1

        monkeypatch.setattr(jit, "_kernels", {})
        compiled = jit.compile_kernel(kernel)
        return compiled(np.array([41])), "cached" if compiled.stats.cache_hits else "compiled"

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert start_afresh() == (42, "compiled")
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start_afresh(), start_afresh()] == [(42, "compiled"), (42, "cached")]

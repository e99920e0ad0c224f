"""Makes the project's virtual environment with nothing but Python and pip."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "scripts" / "constraints.txt"
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_with(extras: str, *arguments: str, cwd: Path | None = None) -> int:
    """Run Python in the virtual environment, once it has the project with these extras."""
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything is installed)
        sys.exit("cylinder-gym needs Python 3.11 or later.")
    try:
        _install(extras)
        return subprocess.call([str(PYTHON), *arguments], cwd=cwd)
    except subprocess.CalledProcessError:
        sys.exit(f"Could not set up {VENV}: see the message above.")
    except KeyboardInterrupt:
        return 130


def _install(extras: str) -> None:
    needs = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + bytes(ROOT)
    stamp = VENV / f"installed-{extras}-{hashlib.sha256(needs).hexdigest()[:12]}"
    if stamp.exists() and PYTHON.exists():
        return
    print(f"Installing into {VENV}. This happens once, and takes a minute or two.", flush=True)
    if not PYTHON.exists() or not any(VENV.glob("installed-*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--constraint", str(CONSTRAINTS)]
    subprocess.run([*pip, "--editable", f".[{extras}]"], cwd=ROOT, check=True)
    stamp.touch()

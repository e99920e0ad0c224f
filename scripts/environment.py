"""Makes the project's virtual environment with nothing but Python and pip.

An old Python must get as far as the check of its version, so the scripts keep to 3.6's syntax.
"""

import hashlib
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything is installed)
    sys.exit(
        f"cylinder-gym needs Python 3.11 or later, and this is {sys.version.split()[0]}. "
        f"Run it with a newer one, such as: python3.11 {sys.argv[0]}"
    )

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "scripts" / "constraints.txt"

CUDA_NOTICE = """\
pip finds no CPU build of torch here. Its usual build for Linux fetches several GB of CUDA
libraries, which nothing in this project needs. To avoid them, stop with Ctrl-C, set
PIP_EXTRA_INDEX_URL to the CPU index that https://pytorch.org/get-started/locally/ gives, and run
this again."""


def run_with(
    extras: str,
    *arguments: str,
    cwd: Path | None = None,
    folder: Path = ROOT / ".venv",
    packages: tuple[str, ...] = (),
    torch: bool = True,
) -> int:
    """Run Python in a virtual environment, once it has the project's extras and these packages."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Few of the installed modules are ever imported, so each is byte-compiled on its first import
    # and not by pip. Python must be free to keep the result, or every process would compile torch.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    environment.setdefault("OMP_NUM_THREADS", "1")  # on networks this small, more threads only spin
    try:
        _install(folder, python, ["--no-compile", "--editable", f".[{extras}]", *packages], torch)
        return subprocess.call([python, *arguments], cwd=cwd, env=environment)
    except subprocess.CalledProcessError:
        sys.exit(f"Could not set up {folder}: see the message above.")
    except (KeyboardInterrupt, EOFError):
        return 130


def _install(folder: Path, python: Path, requirements: list[str], torch: bool) -> None:
    needs = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    needs += ascii((ROOT, requirements)).encode()
    stamp = folder / f"installed-{hashlib.sha256(needs).hexdigest()[:12]}"
    if stamp.exists() and python.exists():
        return
    print(f"Installing into {folder}. This happens once, and may take a few minutes.", flush=True)
    if not python.exists() or not any(folder.glob("installed-*")):
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    pip = [str(python), "-m", "pip"]
    if torch and subprocess.run([*pip, "show", "torch"], capture_output=True).returncode:
        requirements = [*requirements, _torch_requirement(pip)]
    subprocess.run([*pip, "install", "--quiet", *requirements], cwd=ROOT, check=True)
    stamp.touch()


def _torch_requirement(pip: list[str]) -> str:
    """Asks pip what it has for this Python, which fetches nothing, and warns of CUDA."""
    asked = subprocess.run([*pip, "index", "versions", "torch"], capture_output=True)
    listed = re.search(rb"Available versions: (.+)", asked.stdout)
    if listed is None:
        sys.stderr.buffer.write(asked.stderr)
        sys.exit(
            f"pip finds no torch for Python {sys.version.split()[0]} on this machine. Check the "
            "network, or use a Python that torch supports. 'pip install .' needs no torch."
        )
    requirement = choose_torch(listed[1].decode().strip().split(", "))
    if sys.platform == "linux" and not requirement.endswith("+cpu"):
        print(CUDA_NOTICE, flush=True)
        if sys.stdin.isatty() and sys.stdout.isatty():
            input("Or press Enter to fetch them: ")
    return requirement


def choose_torch(versions: list[str]) -> str:
    """A CPU build before any other, and then the pinned release. `versions` is newest first."""
    (pinned,) = re.findall(r"^torch==(\S+)", CONSTRAINTS.read_text("utf-8"), re.MULTILINE)
    for_cpu = [version for version in versions if version.endswith("+cpu")]
    preferred = [v for v in (f"{pinned}+cpu", *for_cpu, pinned) if v in versions]
    return f"torch=={preferred[0]}" if preferred else "torch"

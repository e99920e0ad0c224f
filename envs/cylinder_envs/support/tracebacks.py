"""Tells a user's own code from that of the libraries, this one among them."""

import sysconfig
import traceback
from pathlib import Path

_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PACKAGES = {"cylinder_agents", "cylinder_envs", "site-packages"}


def is_library(file: str) -> bool:
    if file.startswith("<"):  # as in <frozen importlib._bootstrap>
        return not file.startswith("<ipython-input")
    return file.startswith(_FOLDERS) or not _PACKAGES.isdisjoint(Path(file).parent.parts)


def own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The lines of the user's own code that an error passed, with the innermost last."""
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not is_library(frame.filename)]
